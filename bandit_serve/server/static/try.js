import { $, call, element, picture, showingProblems, showItems } from "./common.js";

const SLOTS = 4;
let page = null;
let [pages, clicks, late] = [0, 0, 0];

async function offer() {
  const data = await call("overview?most=12&best=true");
  showItems(data);
  page = await call("rank", { slots: Math.max(1, Math.min(SLOTS, data.live_count - 1)) });
  const hasPictures = data.items.some((item) => item.picture);
  const choice = (id) => {
    const button = element("button", "choice", hasPictures ? picture(id) : "", element("span", "", id));
    button.onclick = () => showingProblems(() => choose(id));
    return button;
  };
  $("offer").replaceChildren(...page.items.map(choice));
  const lost = late ? ` Clicks that came after the wait, and were not learnt: ${late}.` : "";
  $("score").textContent = pages ? `Pages learnt from you: ${pages}. Clicks: ${clicks}.${lost}` : "";
}

async function choose(item) {
  if (page) {
    const { id } = page;
    page = null; // A second click must not count for the next page.
    for (const button of $("offer").children) button.disabled = true;
    const answer = item === null ? {} : await call("reward", { id, item, value: 1 });
    await call("learn", { pages: [id] });
    pages += 1;
    clicks += answer.status === "counted";
    late += answer.status === "late";
  }
  await offer();
}

$("skip").onclick = () => showingProblems(() => choose(null));
await showingProblems(offer);
