"""Names tools as the model and `evercrew.yaml` know them, and says which ones only read."""

from __future__ import annotations

import hashlib
import re
import unicodedata

_READS = re.compile(r"(Search|Serper|Scrape|Read|Crawl|Extract|Load).*Tool$")
# These take SQL from the model.
_QUERIES_DATABASE = re.compile(r"Snowflake|SingleStore|MySQL|PG")


def to_tool_name(title: str) -> str:
    """Gives lower-case words with underscores between them, as CrewAI 1 does."""
    title = unicodedata.normalize("NFKD", title)
    plain = title.encode("ascii", "ignore").decode().replace("'", "").replace('"', "")
    words = re.findall(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[a-z0-9]*|[0-9][a-z0-9]*", plain)
    name = "_".join(words).lower()
    name = name if name[:1].isalpha() else f"tool_{name}".rstrip("_")
    # Names in other scripts would all become the same, and their tools would share a policy.
    if len(name) > 64 or any(character.isalnum() and not character.isascii() for character in title):
        return f"{name[:55]}_{hashlib.sha256(title.encode()).hexdigest()[:8]}"
    return name


def is_known_read(module: str, class_name: str) -> bool:
    is_crewai_tool = module.partition(".")[0] == "crewai_tools"
    return is_crewai_tool and bool(_READS.search(class_name)) and not _QUERIES_DATABASE.match(class_name)
