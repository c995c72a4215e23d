"""What Evercrew starts in a project's interpreter: `main.py inspect|check|serve SETTINGS`, in the project's folder."""

from evercrew_bridge.commands import main

main()
