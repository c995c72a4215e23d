greet:
  description: SAY hello {name}
  expected_output: A greeting.
