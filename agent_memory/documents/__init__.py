"""Reading Markdown, text, HTML and PDF files into knowledge."""

from agent_memory.documents.reading import read_file
from agent_memory.documents.sections import FileText

__all__ = ["FileText", "read_file"]
