report:
  description: Report on {topic}.
  expected_output: A title and findings.
  agent: researcher
  output_pydantic: Report
