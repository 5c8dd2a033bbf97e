"""MCP, the command line and the dashboard: parse, call the API, print."""
