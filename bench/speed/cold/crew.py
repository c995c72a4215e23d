from crewai import Agent, Crew, Task

clerk = Agent(role="Clerk", goal="Answer.", backstory="Quick.")
Crew(agents=[clerk], tasks=[Task(description="Say done.", expected_output="A word.", agent=clerk)]).kickoff()
