"""Small but real files of each kind."""

import io
import zipfile
from xml.sax.saxutils import quoteattr

import PIL.Image

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
EXCEL = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PICTURE = "q 500 0 0 700 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
PASSWORD = f"/ID [<{'ab' * 16}> <{'ab' * 16}>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'01' * 32}> /U <{'02' * 32}> >>"  # noqa: E501


def pdf(*pages, trailer=""):
    """Each page is its lines of text, PICTURE or `ruled`."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 595 842] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for page in pages:
        lines = " ".join(f"({line}) '" for line in page.split("\n"))
        drawing = page if page.startswith("q ") else f"BT /F1 11 Tf 14 TL 50 800 Td {lines} ET"
        resources = "/Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    ending = f"trailer\n<< /Size {size} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {size}\n{table}{ending}".encode()


def form(label, value):
    """A PDF with one filled field, whose value is drawn by the field and not by the page."""
    drawing = f"BT /F1 11 Tf 2 5 Td ({value}) Tj ET"
    look = "/Subtype /Form /BBox [0 0 400 20] /Resources << /Font << /F1 3 0 R >> >>"
    field = f"/Type /Annot /Subtype /Widget /FT /Tx /T (a) /V ({value}) /F 4 /Rect [150 780 550 800] /AP << /N 7 0 R >>"
    added = f"6 0 obj\n<< {field} >>\nendobj\n"
    added += f"7 0 obj\n<< {look} /Length {len(drawing)} >>\nstream\n{drawing}\nendstream\nendobj\n"
    # A reader rebuilds the table of offsets.
    body = pdf(label).decode().partition("xref")[0]
    body = body.replace("/Catalog", "/Catalog /AcroForm << /Fields [6 0 R] >>")
    return f"{body.replace('/Parent', '/Annots [6 0 R] /Parent')}{added}trailer\n<< /Root 1 0 R >>\n%%EOF".encode()


def scan():
    content = io.BytesIO()
    PIL.Image.new("L", (200, 280), 240).save(content, "PDF")
    return content.getvalue()


def paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def table(*rows):
    """A cell is its text, its text and its properties, or XML."""

    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"

    def row(cells):
        return "".join(
            cell(*each) if isinstance(each, tuple) else each if "<" in each else cell(each) for each in cells
        )

    return "<w:tbl>" + "".join(f"<w:tr>{row(cells)}</w:tr>" for cells in rows) + "</w:tbl>"


def docx(*blocks, **parts):
    parts["document"] = f"<w:body>{''.join(blocks)}</w:body>"
    spaces = f'xmlns:w="{WORD}" xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    return zipped({f"word/{name}.xml": f"<w:{name} {spaces}>{xml}</w:{name}>" for name, xml in parts.items()})


def xlsx(sheets, merged=(), hidden=()):
    """A cell is text, a number, None, a number and its format, or the XML inside it."""
    codes = ["General"]

    def cell(address, value):
        if isinstance(value, tuple):
            codes.append(value[1])
            return f'<c r="{address}" s="{len(codes) - 1}"><v>{value[0]}</v></c>'
        if isinstance(value, str) and "<" not in value:
            return f'<c r="{address}" t="inlineStr"><is><t>{value}</t></is></c>'
        return "" if value is None else f'<c r="{address}">{value if isinstance(value, str) else f"<v>{value}</v>"}</c>'

    parts, listed, links = {}, "", ""
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    for index, (name, rows) in enumerate(sheets.items(), 1):
        data = "".join(
            f'<row r="{number}">{"".join(cell(f"{chr(65 + at)}{number}", each) for at, each in enumerate(row))}</row>'
            for number, row in enumerate(rows, 1)
        )
        parts[f"worksheets/{index}"] = "worksheet", f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
        state = "hidden" if name in hidden else "visible"
        listed += f'<sheet name="{name}" sheetId="{index}" state="{state}" r:id="r{index}"/>'
        links += f'<Relationship Id="r{index}" Type="{LINKS}/worksheet" Target="worksheets/{index}.xml"/>'
    formats = "".join(f'<numFmt numFmtId="{164 + at}" formatCode={quoteattr(code)}/>' for at, code in enumerate(codes))
    styles = "".join(f'<xf numFmtId="{164 + at}"/>' for at in range(len(codes)))
    parts["styles"] = "styleSheet", f"<numFmts>{formats}</numFmts><cellXfs>{styles}</cellXfs>"
    parts["workbook"] = "workbook", f"<sheets>{listed}</sheets>"
    spaces = f'xmlns="{EXCEL}" xmlns:r="{LINKS}"'
    main = f'<Relationship Id="r" Type="{LINKS}/officeDocument" Target="xl/workbook.xml"/>'
    return zipped(
        {f"xl/{name}.xml": f"<{root} {spaces}>{xml}</{root}>" for name, (root, xml) in parts.items()}
        | {"xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>"}
        | {"_rels/.rels": f"<Relationships>{main}</Relationships>"}
    )


def zipped(parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return content.getvalue()


def ruled(*rows, title="Sales", matrix="1 0 0 1 0 0"):
    """A page of a PDF that holds a table with lines."""
    cells = " ".join(
        f"q 1 0 0 1 {50 + 90 * at} {700 - 20 * number} cm 0 0 90 20 re S BT /F1 9 Tf 5 5 Td ({text}) Tj ET Q"
        for number, row in enumerate(rows)
        for at, text in enumerate(row)
    )
    return f"q {matrix} cm BT /F1 9 Tf 50 750 Td ({title}) Tj ET {cells} Q"
