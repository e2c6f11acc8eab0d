"""A Word file's text, and what else it holds."""

import io
import zipfile
from pathlib import Path

from typica.corpus.files import refuse_if_large
from typica.errors import InputError, TypicaError, first_line

_IS_ON = '[not(@w:val="0" or @w:val="false" or @w:val="none")]'
_FORMATTING = {
    "italics": f".//w:r/w:rPr/w:i{_IS_ON} | .//w:rStyle[@w:val='Emphasis']",
    "bold": f".//w:r/w:rPr/w:b{_IS_ON} | .//w:rStyle[@w:val='Strong']",
    "underlining": f".//w:r/w:rPr/w:u{_IS_ON}",
    "striking through": f".//w:r/w:rPr/w:strike{_IS_ON}",
    "empty paragraphs": "w:p[not(.//w:t or .//w:drawing)][following-sibling::w:p[.//w:t]]",
    "heading styles": ".//w:pStyle[starts-with(@w:val, 'Heading') or @w:val='Title']",
    "bullets and numbering": ".//w:numPr | .//w:pStyle[starts-with(@w:val, 'List')]",
    "the grid of tables": ".//w:tbl",
    "pictures": ".//w:drawing | .//w:pict",
    "the addresses of links": ".//w:hyperlink",
    "the text of footnotes and endnotes": ".//w:footnoteReference | .//w:endnoteReference",
    "the text of comments": ".//w:commentReference",
    "the text of text boxes": ".//w:txbxContent",
    "the text of headers and footers": ".//w:headerReference | .//w:footerReference",
    "tracked changes (all are taken as accepted)": ".//w:ins | .//w:del | .//w:moveTo",
}


class WordFile:
    def __init__(self, data: bytes, path: Path) -> None:
        import docx

        file = io.BytesIO(data)
        try:
            refuse_if_large(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            self.body = docx.Document(file).element.body
        except TypicaError:
            raise
        except Exception as error:  # from the archive, the XML or the package
            raise InputError(
                f"{path} is not a Word document that opens ({first_line(error)}); save it again."
            ) from error

    def text(self) -> str:
        """With a blank line between paragraphs."""
        # Runs, since a paragraph's own text leaves out tracked insertions.
        runs = (paragraph.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]")
                for paragraph in self.body.xpath(".//w:p[not(ancestor::w:txbxContent)]"))  # fmt: skip
        paragraphs = ("".join(run.text for run in own) for own in runs)
        return "\n\n".join(paragraph for paragraph in paragraphs if paragraph.strip())

    def formatting(self) -> list[str]:
        """What `text` leaves behind."""
        return [name for name, query in _FORMATTING.items() if self.body.xpath(f"boolean({query})")]
