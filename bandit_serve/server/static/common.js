// What both pages use. Users' text only ever enters a page as a text node.

export const $ = (id) => document.getElementById(id);
export const count = (n) => n.toLocaleString("en", { maximumFractionDigits: 1 });
export const percent = (x) => `${(100 * x).toFixed(Math.abs(x) < 0.1 ? 2 : 1)}%`;
export const amount = (x) => x.toLocaleString("en", { maximumSignificantDigits: 3 });

export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

export async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  // An address that was typed with a password in it cannot be fetched as it is.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, body && { ...post, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export async function showingProblems(work) {
  try {
    await work();
    $("problem").hidden = true;
  } catch (error) {
    $("problem").textContent = `The server did not answer as it should: ${error.message}`;
    $("problem").hidden = false;
  }
}

export function picture(id, version = "") {
  const src = `picture?${new URLSearchParams({ id, version })}`;
  return Object.assign(element("img", ""), { src, alt: id });
}

let pictures = new Map(); // Kept from one refresh to the next, so that none is loaded again.

export function showItems({ items, clicks }) {
  const ends = items.flatMap((item) => [item.low, item.high]);
  const scale = { from: Math.min(0, ...ends), to: Math.max(...ends) };
  const key = (item) => item.picture + item.id;
  const image = (item) => pictures.get(key(item)) ?? picture(item.id, item.picture);
  pictures = new Map(items.filter((item) => item.picture).map((item) => [key(item), image(item)]));
  $("items").replaceChildren(...items.map((item) => card(item, pictures.get(key(item)), scale, clicks)));
}

function card(item, image, scale, clicks) {
  const rate = clicks ? percent : amount;
  const row = (name, value) => [element("dt", "", name), element("dd", "", value)];
  const fields = Object.entries(item.fields).map(([name, value]) => `${name}: ${value}`).join(", ");
  return element(
    "article",
    item.live ? "card" : "card retired",
    image ?? "",
    element("h3", "", item.id),
    Object.assign(element("p", "fields", fields), { title: fields }),
    element("p", "estimate", element("b", "", rate(item.estimate)), ` ${rate(item.low)} to ${rate(item.high)}`),
    interval(item, scale),
    element(
      "dl",
      "",
      ...row("Impressions", count(item.impressions)),
      ...row(clicks ? "Clicks" : "Reward", count(item.reward)),
      ...row("Traffic", percent(item.share)),
      ...(item.late ? row("Late", count(item.late)) : []),
      ...(item.live ? [] : row("State", "retired")),
    ),
  );
}

function interval({ low, estimate, high }, { from, to }) {
  const share = (x) => `${(100 * x) / (to - from || 1)}%`;
  const [band, mark] = [element("span", "band"), element("span", "mark")];
  Object.assign(band.style, { left: share(low - from), width: share(high - low) });
  mark.style.left = share(estimate - from);
  return element("div", "interval", band, mark);
}
