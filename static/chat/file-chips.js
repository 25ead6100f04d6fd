// How an attached file looks, in the message box and in the transcript.
import { el, icon } from "../interlock/dom.js";
import { gettext } from "../interlock/i18n.js";
import { fill } from "./widgets.js";

const ICONS = [
  [/^image\//, "image"],
  [/pdf$/, "picture_as_pdf"],
  [/spreadsheet|excel|csv|tab-separated/, "table"],
  [/(?:)/, "description"],
];
const SHOWN_BY_BROWSERS = /^image\/(png|jpeg|gif|webp)$/;

const addressOf = ({ id }) => `/api/attachment/${id}/download`;
const hasThumbnail = (file) => file.id && SHOWN_BY_BROWSERS.test(file.mediaType);

export function sizeInWords(bytes) {
  const [unit, scale] = bytes < 1 << 20 ? ["kB", 1 << 10] : ["MB", 1 << 20];
  const number = Math.max(bytes / scale, 0.1);
  return `${number.toLocaleString(document.documentElement.lang, { maximumFractionDigits: number < 10 ? 1 : 0 })} ${unit}`;
}

// `status` is the line under the name.
export function chipParts(file, status) {
  const symbol = file.error ? "error" : ICONS.find(([types]) => types.test(file.mediaType ?? ""))[1];
  return [
    el("span", { class: "file-icon" }, hasThumbnail(file) ? el("img", { src: addressOf(file), alt: "" }) : icon(symbol)),
    el("span", { class: "file-words" }, el("bdi", { class: "file-name clip", title: file.name }, file.name), status),
  ];
}

export function sentFiles(files) {
  return files?.length ? el("ul", { class: "files sent-files", "aria-label": gettext("Files") }, files.map(sentFile)) : null;
}

function sentFile(file) {
  const link = { href: addressOf(file), download: file.name, title: fill(gettext("Download %(name)s"), file) };
  const content = hasThumbnail(file)
    ? el("a", { class: "file-picture", ...link }, el("img", { src: link.href, alt: file.name, loading: "lazy" }))
    : el("a", { class: "file-chip", ...link }, chipParts(file, el("small", {}, sizeInWords(file.size))));
  return el("li", {}, content);
}
