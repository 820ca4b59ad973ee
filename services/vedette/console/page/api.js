// The HTTP half of the API.

export class Refusal extends Error {
  constructor(status, text) {
    super(text[0].toUpperCase() + text.slice(1));
    this.status = status;
  }
}

export async function request(path, { method = "GET", body, patience_s = 30 } = {}) {
  let response;
  try {
    response = await fetch(`api/v1/${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: body ? { "Content-Type": "application/json" } : {},
      signal: AbortSignal.timeout(patience_s * 1000),
    });
  } catch {
    throw new Refusal(0, "the node cannot be reached");
  }
  if (response.ok) return response;
  const said = await response.json().catch(() => ({}));
  throw new Refusal(response.status, said.error ?? `the node answered ${response.status}`);
}

export const ask = async (path, options) => (await request(path, options)).json();
