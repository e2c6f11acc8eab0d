"""Stories from files, and files from stories."""

import hashlib
import io
import re
from pathlib import Path
from typing import Literal

from typica.corpus.files import decoded, refuse_other_kinds, suffix_of
from typica.corpus.prose import wrapping_width
from typica.corpus.word import WordFile
from typica.studio.stories import Draft

Kind = Literal["txt", "md", "docx"]
MOST_TITLE = 200  # characters
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def from_file(path: Path, data: bytes) -> Draft:
    refuse_other_kinds(path)
    line_end, notice = "\n", ""
    if suffix_of(path) == ".docx":
        document = WordFile(data, path)
        lost = ", ".join([*document.formatting(), "fonts and page layout"])
        text, notice = document.text(), f"Only the text of {path.name} came in. Left behind: {lost}. "
    else:
        text = decoded(data, path)[0]
        line_end = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        if suffix_of(path) in (".md", ".markdown"):
            notice = "Markdown's marks stay in the text, and are shown as they are typed. "
    notice += "You are working on a copy: the file itself is never changed."
    source = hashlib.sha256(path.name.encode(errors="replace") + b"\0" + data).hexdigest()
    title, notice = (own.encode(errors="replace").decode() for own in (path.stem[:MOST_TITLE], notice))
    return Draft(title, re.sub(r"\r\n?", "\n", text), line_end, source, notice)


def to_file(text: str, line_end: str, kind: Kind) -> bytes:
    if kind != "docx":
        return text.replace("\n", line_end).encode()
    import docx

    document, file = docx.Document(), io.BytesIO()
    last = document.add_paragraph()  # inserting before it takes constant time, and appending doesn't
    is_wrapped = wrapping_width(text.split("\n"))
    *paragraphs, last.text = re.split(r"\n\n+" if is_wrapped else r"\n\n?", _NOT_IN_XML.sub(" ", text))
    for paragraph in paragraphs:
        last.insert_paragraph_before(paragraph)
    document.save(file)
    return file.getvalue()
