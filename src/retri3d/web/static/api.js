// Calls to the server, and the addresses of pages.

export async function call(path, { json, ...options } = {}) {
  if (json) options = { ...options, body: JSON.stringify(json), headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Is 'retri3d serve' still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw new Error(detail);
}

export const ask = async (path, options) => (await call(path, options)).json();
export const pictureOf = (digest, view) => `/api/scenes/${digest}/views/${view}`;

// `query` with some names replaced. A list gives a name several times, and an empty value drops it.
export function changed(query, changes) {
  const result = new URLSearchParams(query);
  for (const [name, values] of Object.entries(changes)) {
    result.delete(name);
    for (const value of [values].flat()) if (value || value === 0) result.append(name, value);
  }
  return result;
}

export function go(address) {
  history.pushState(null, "", address);
  refresh();
}

export const refresh = () => dispatchEvent(new Event("refresh"));
