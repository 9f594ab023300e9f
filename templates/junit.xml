<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="wfbench" {{ total|safe }}>
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" {{ suite.counts|safe }}>
    <properties>
    {%- for (name, value) in properties %}
      <property name="{{ name }}" value="{{ value }}"/>
    {%- endfor %}
    </properties>
    {%- for case in suite.cases %}
    <testcase classname="{{ suite.name }}" name="{{ case.name }}" time="{{ "{:.3}"|format(case.seconds) }}"
      {%- match case.result %}
      {%- when Outcome::Solved %}/>
      {%- when Outcome::Failed(fault) %}>
      <failure type="{{ fault.kind }}" message="{{ fault.message }}">{{ fault.detail }}</failure>
    </testcase>
      {%- when Outcome::Missing(fault) %}>
      <error type="{{ fault.kind }}" message="{{ fault.message }}">{{ fault.detail }}</error>
    </testcase>
      {%- when Outcome::NotRun %}>
      <skipped message="The sweep has not run this cell."/>
    </testcase>
      {%- endmatch %}
    {%- endfor %}
    <system-out>{{ opening }}</system-out>
  </testsuite>
{%- endfor %}
</testsuites>

