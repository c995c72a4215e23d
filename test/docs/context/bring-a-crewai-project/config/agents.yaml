researcher:
  role: Researcher
  goal: Find out about {topic}.
  backstory: A librarian.
  tools: [send_email]
