#!/bin/sh
# Installs the bundle in HOME. If its registry is out of reach, `bundle exec` uses the host's gems.
set -eu
# Bundler's exit codes.
no_such_gem=7
no_registry=17

bundle=$(command -v bundle) || {
    echo "bundle: not found" >&2
    exit 127
}
gems=$HOME/.bundle/gems
mkdir -p "$gems"
status=0
BUNDLE_PATH=$gems "$bundle" install || status=$?
if [ "$status" = 0 ]; then
    echo "BUNDLE_PATH: \"$gems\"" >>"$HOME/.bundle/config"
    exit
fi
[ "$status" = $no_such_gem ] || [ "$status" = $no_registry ] || exit "$status"
# The host's gems may make a whole bundle.
if "$bundle" check; then exit; fi
[ "$status" = $no_registry ] || exit "$status"

echo "The registry is out of reach, so the tests will use the gems that this machine has."
stubs=$HOME/.bundle/host-gems
mkdir -p "$stubs/bundler" "$HOME/.local/bin"
: >"$stubs/bundler/setup.rb"
cat >"$HOME/.local/bin/bundle" <<SHIM
#!/bin/sh
# No registry was in reach, so there is no bundle. Commands run with this machine's gems.
[ "\${1-}" = exec ] || exec "$bundle" "\$@"
shift
RUBYLIB=\${RUBYLIB:+\$RUBYLIB:}$stubs exec "\$@"
SHIM
chmod +x "$HOME/.local/bin/bundle"
