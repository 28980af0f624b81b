// Calls to the JSON API.

const token = new URLSearchParams(location.search).get("token");
let session; // of the server that this page was loaded from

class ApiError extends Error {
  constructor({ error, message, details = [], remedies = [] }) {
    super(message);
    this.kind = error;
    this.details = details;
    this.remedies = remedies;
  }
}

/** Whether the same request may succeed another time. A part of the page that cannot be loaded gives a TypeError. */
export const mayPass = (error) => error instanceof TypeError || ["Offline", "Failed", "Busy"].includes(error.kind);

/** An error in the user's words, which the browser's own are not. */
export const messageOf = (error) =>
  error instanceof TypeError
    ? "A part of the page did not load. Check that the server is running, and reload"
    : error.message;

async function send(method, path, { body, query = {}, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = { Authorization: `Bearer ${token}`, ...(isJson && { "Content-Type": "application/json" }) };
  if (session) headers["Sumout-Session"] = session;
  const search = String(new URLSearchParams(query));
  let reply;
  try {
    reply = await fetch(`api/${path}${search && "?"}${search}`, {
      method,
      headers,
      signal,
      body: isJson ? JSON.stringify(body) : body,
    });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ApiError({ error: "Offline", message: "The server does not answer. Is sumout serve still running?" });
  }
  const theirs = reply.headers.get("Sumout-Session");
  session ??= theirs;
  if (theirs && theirs !== session) await new Promise(() => location.reload()); // the server has been restarted
  if (reply.ok) return reply;
  const unknown = { error: "Failed", message: "The server failed. Its terminal has the details" };
  throw new ApiError(await reply.json().catch(() => unknown));
}

export async function call(method, path, options) {
  const reply = await send(method, path, options);
  return reply.status === 204 ? null : reply.json();
}

export async function download(path, query) {
  const reply = await send("GET", path, { query });
  const link = document.createElement("a");
  link.download = decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]);
  link.href = URL.createObjectURL(await reply.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
