FROM {{ image }}
{%- if needs_wfbench %}
COPY wfbench /usr/local/bin/wfbench
{%- endif %}
{%- for (name, value) in env %}
ENV {{ name }}={{ self::docker_quote(name, value) }}
{%- endfor %}
WORKDIR /workspace
COPY . /opt/task
RUN sh /opt/task/build.sh && rm -rf /opt/task

