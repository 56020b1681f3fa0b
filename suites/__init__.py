"""The packaged suites: one YAML file for each table or figure."""
