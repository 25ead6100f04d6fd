"""Reads a form from a page, as a browser would post it."""

from html.parser import HTMLParser


class Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self.fields, self.text, self.select, self.templates = [], None, None, None, 0

    def handle_starttag(self, tag, attributes):
        attrs = dict(attributes)
        self.templates += tag == "template"
        if tag == "form":
            self.fields = {}
            self.forms.append((attrs, self.fields))
        if self.fields is None or self.templates or "disabled" in attrs:
            return
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "input" and name and kind not in ("submit", "file"):
            if kind not in ("checkbox", "radio") or "checked" in attrs:
                self.fields.setdefault(name, []).append(attrs.get("value") or ("on" if kind == "checkbox" else ""))
        elif tag == "textarea":
            self.text = self.fields[name] = [""]
        elif tag == "select":
            self.select = self.fields.setdefault(name, []), "multiple" in attrs
        elif tag == "option" and self.select:
            chosen, is_multiple = self.select
            if "selected" in attrs or not (chosen or is_multiple):
                chosen[:] = [*chosen * is_multiple, attrs.get("value") or ""]

    def handle_data(self, data):
        if self.text:
            self.text[0] += data

    def handle_endtag(self, tag):
        self.templates -= tag == "template"
        if tag == "textarea" and self.text:
            self.text[0], self.text = self.text[0].removeprefix("\n").replace("\n", "\r\n"), None
        elif tag == "select":
            self.select = None
        elif tag == "form":
            self.fields = None


def served(response, form_id="_form"):
    """The fields of the form whose id ends so. By default, an admin page's own form."""
    parser = Forms()
    parser.feed(response.text)
    (fields,) = [fields for attrs, fields in parser.forms if attrs.get("id", "").endswith(form_id)]
    return fields
