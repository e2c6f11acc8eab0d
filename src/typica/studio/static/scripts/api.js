import { byId, say } from "./dom.js";

const PATIENCE = 15_000; // milliseconds, for an answer that doesn't wait for the model

/** `status` is 0 if the server wasn't reached. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const unreachable = () => new Refusal("The studio doesn't answer; is it still running?", 0);

async function send(method, path, body, options) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const response = await fetch(path, { method, headers, body: isJson ? JSON.stringify(body) : body, ...options });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw new Refusal(error, response.status);
}

export async function call(method, path, body, options = {}) {
  try {
    return await (await send(method, path, body, { signal: AbortSignal.timeout(PATIENCE), ...options })).json();
  } catch (error) {
    throw error instanceof Refusal ? error : unreachable();
  }
}

/** The events of the model's work. Aborting `signal` cancels the work, and ends them quietly. */
export async function* work(name, body, signal) {
  try {
    const response = await send("POST", `/api/model${name}`, body, { signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let read; !(read = await reader.read()).done; ) {
      const lines = (unfinished + read.value).split("\n");
      unfinished = lines.pop();
      for (const event of lines.map((line) => JSON.parse(line))) {
        if (signal?.aborted) return;
        if (event.error) throw new Refusal(event.error, 400);
        yield event;
      }
    }
  } catch (error) {
    if (!signal?.aborted) throw error instanceof Refusal ? error : unreachable();
  }
}

/** Have the model loaded before it is needed, and name it at the top of the page. */
export async function introduceModel(onError) {
  try {
    for await (const { status, model } of work("")) {
      if (status || model) say(byId("model"), model ?? status, model ? "" : "working");
    }
  } catch (error) {
    say(byId("model"), "No model", "error");
    onError(error.message);
  }
}
