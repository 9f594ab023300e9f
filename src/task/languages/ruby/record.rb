# Writes the result of each test of minitest, test-unit or RSpec to the file beside this one.
#
# RUBYOPT loads this file before the project's code. It requires no library, because that would
# choose the library's version before the project could.
module Wfbench
  REPORT = __FILE__.delete_suffix(".rb")
  ROOT = File.join(Dir.pwd, "")
  # The names of the gems that the tree holds.
  OWN = Dir["*.gemspec"].map { |spec| File.basename(spec, ".gemspec") }

  def self.record(group, name, status, why = nil)
    status = "failed" if installed_copy
    fields = [group, name, status, why].map { |field| field.to_s.b.tr("\t\r\n", " ") }
    File.write(REPORT, fields.join("\t") + "\n", mode: "ab")
  end

  # A file that cannot be loaded is one failed test, and does not stop the other files.
  def self.loading(file)
    yield
  rescue ScriptError, StandardError => error
    warn "#{file} cannot be loaded: #{error.message} (#{error.class})"
    record("load", file.to_s.delete_prefix(ROOT).delete_prefix("./"), "failed")
  end

  # Ruby falls back on its own copy of a default gem if the tree lacks a file, or has not compiled it.
  def self.installed_copy
    return @copy if @copy || OWN.empty? || !defined?(RbConfig) || @seen == $LOADED_FEATURES.size

    @seen = $LOADED_FEATURES.size
    standard = RbConfig::CONFIG.values_at("rubylibdir", "archdir")
    places = OWN.flat_map do |gem|
      feature = gem.tr("-", "/")
      $LOAD_PATH.flat_map { |folder| ["#{folder}/#{feature}.rb", "#{folder}/#{feature}.so"] } +
        standard.map { |folder| "#{folder}/#{feature}/" }
    end
    @copy = $LOADED_FEATURES.find { |path| !path.start_with?(ROOT) && path.start_with?(*places) }
    warn "The tests loaded #{@copy} in place of the project's own code, so none can pass." if @copy
    @copy
  end

  # For `ruby -e` and Rake's loader, which require the test files one by one.
  module Main
    private def require(file)
      by_loader = caller_locations(1, 1)[0].path.end_with?("-e", "rake_test_loader.rb")
      by_loader ? Wfbench.loading(file) { super(file) } : super
    end
  end

  module MinitestReporter
    def record(result)
      status = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      group = result.respond_to?(:klass) ? result.klass : result.class
      # The number is only a spec's place in its file.
      Wfbench.record(group, result.name.to_s.sub(/\Atest_\d{4}_(?!anonymous\z)/, ""), status, result.failure&.message)
      super
    end
  end

  module TestUnitCase
    { add_failure: "failed", add_error: "failed", add_omission: "skipped", add_pending: "skipped" }
      .each do |method, status|
        define_method(method) do |*args, &block|
          Wfbench.record(self.class.name, respond_to?(:local_name) ? local_name : method_name, status, args.first.respond_to?(:message) ? args.first.message : args.first)
          super(*args, &block)
        end
      end

    # The worst of a test's results counts, so this pass stands only if nothing else was recorded.
    def run(*)
      super.tap do
        Wfbench.record(self.class.name, respond_to?(:local_name) ? local_name : method_name, "passed")
      end
    end
  end

  module RSpecReporter
    { example_passed: "passed", example_failed: "failed", example_pending: "skipped" }
      .each do |method, status|
        define_method(method) do |example|
          # A generated description depends on the result, and may hold an object's address.
          name = example.metadata[:description_args].first || example.metadata[:scoped_id]
          Wfbench.record(example.example_group.metadata[:full_description], name, status, example.execution_result.pending_message)
          super(example)
        end
      end
  end

  module RSpecConfiguration
    def fail_fast; end

    private def load_file_handling_errors(method, file)
      method == :load ? Wfbench.loading(file) { load(file) } : super
    end
  end

  HOOKS = {
    "Minitest::CompositeReporter" => MinitestReporter,
    "Test::Unit::TestCase" => TestUnitCase,
    "RSpec::Core::Reporter" => RSpecReporter,
    "RSpec::Core::Configuration" => RSpecConfiguration
  }
  name_of = Module.instance_method(:name)
  hook = ->(type) { HOOKS.delete(name_of.bind(type).call)&.then { |mod| type.prepend(mod) } }
  # `ruby -r` may have loaded a framework already.
  ObjectSpace.each_object(Class, &hook)
  TracePoint.new(:class) { |event| hook.call(event.self) }.enable
  TOPLEVEL_BINDING.receiver.extend(Main)
  # minitest shuffles its tests, and a test that depends on the order must not come and go.
  ENV["SEED"] ||= "1"
end
