// REST from a page, with the login cookie.
import { noteSent } from "./double-click.js";
import { parseJson } from "./json.js";

export class ApiError extends Error {
  constructor(status, body) {
    super(body?.detail ?? (Object.values(body ?? {}).flat().join(" ") || `HTTP ${status}`));
    this.status = status;
    this.body = body;
  }
}

function csrfToken() {
  return (
    document.querySelector("meta[name=csrf-token]")?.content ??
    document.querySelector("input[name=csrfmiddlewaretoken]").value
  );
}

let latestWrite = null;

// `body` is JSON, or a FormData with a file. A write that repeats the one still under way shares its answer.
export function api(method, path, body) {
  if (method === "GET") return send(method, path);
  noteSent();
  if (body instanceof FormData) return send(method, path, body);
  const text = JSON.stringify(body);
  const request = `${method} ${path} ${text}`;
  if (latestWrite?.request !== request) {
    const answer = send(method, path, text, { "Content-Type": "application/json" }).finally(() => {
      if (latestWrite?.answer === answer) latestWrite = null;
    });
    latestWrite = { request, answer };
  }
  return latestWrite.answer;
}

// Sends one file as the field `file`. Unlike fetch, this can tell `progress` the share that has left.
export function upload(path, file, progress, signal) {
  const body = new FormData();
  body.append("file", file);
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.upload.onprogress = ({ loaded, total }) => progress(loaded / total);
    request.onload = () =>
      request.status < 300 ? resolve(request.response) : reject(new ApiError(request.status, request.response));
    request.onerror = request.onabort = () => reject(new TypeError("No answer"));
    signal.addEventListener("abort", () => request.abort());
    request.open("POST", `/api/${path}`);
    request.setRequestHeader("X-CSRFToken", csrfToken());
    request.send(body);
  });
}

// A part of a page that the server draws. A login that has ended is an error too, and not the form to sign in.
export async function fetchHtml(path) {
  const response = await fetch(path, { redirect: "error" });
  if (!response.ok) throw new ApiError(response.status);
  return new DOMParser().parseFromString(await response.text(), "text/html").body;
}

async function send(method, path, body, headers) {
  const response = await fetch(`/api/${path}`, { method, body, headers: { ...headers, "X-CSRFToken": csrfToken() } });
  const reply = await response.text().then(parseJson).catch(() => null);
  if (!response.ok) throw new ApiError(response.status, reply);
  return reply;
}
