name: reporter
system_prompt: You report from Palmer Station. Get every figure from a tool.
skills: [field-report]
mcp_servers:
  - name: station
    type: stdio
    command: ${env.STATION_PYTHON}
    args: ["${this_file_dir}/server.py"]
