// The page loads Django's catalogue as a classic script before any module runs.
export const { gettext, ngettext, interpolate } = window;

// A stored text in the viewer's language, as in apps/core/wordings.py. One without parts is shown as it was stored.
export function shown(text, parts) {
  return parts?.length ? inWords(parts) : (text ?? "");
}

function inWords(parts) {
  const sentence = (part) =>
    gettext(`why:${part.code}`).replace(/%\((\w+)\)[sd]/g, (_, name) =>
      Array.isArray(part[name]) ? inWords(part[name]) : part[name],
    );
  return parts.map((part) => (part.code ? sentence(part) : part.text)).join(" ");
}
