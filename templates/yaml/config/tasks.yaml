# yaml-language-server: $schema=../node_modules/evercrew/schemas/tasks.schema.json

research:
  description: List the main facts about {topic}.
  expected_output: Five bullet points.
  agent: researcher

write:
  description: Write a briefing on {topic}.
  expected_output: One paragraph.
  agent: writer
  context: [research]
