import { $, amount, call, count, percent, showingProblems, showItems } from "./common.js";

const REFRESH_MS = 2000;
const MOST_ITEMS = 5000;
let shown = 60;

async function refresh() {
  const data = await call(`overview?most=${shown}`);
  showTotals(data);
  showChart(data);
  showItems(data);
  $("items-title").textContent = `Items: ${count(data.live_count)} live of ${count(data.item_count)}`;
  $("items-note").textContent =
    "The most shown come first. Each has its estimated rate in the first slot, with a 95% interval.";
  $("more").hidden = shown >= Math.min(data.item_count, MOST_ITEMS);
  const known = data.visitor_features.join(", ") || "nothing yet";
  const leftOut = data.visitor_fields_left_out.join(", ");
  $("visitors").textContent =
    `The agent is ${data.agent}. Of visitors it uses: ${known}.` +
    (leftOut && ` It has no room for all the values of: ${leftOut}.`);
}

function showTotals({ impressions, reward, waiting, late, lift, clicks }) {
  const rate = clicks ? percent : amount;
  const signed = (x) => (x < 0 ? "−" : "+") + (clicks ? amount(100 * Math.abs(x)) : amount(Math.abs(x)));
  const unit = clicks ? " points" : "";
  const texts = {
    impressions: count(impressions),
    waiting: `Pages that wait for rewards: ${count(waiting)}`,
    "reward-title": clicks ? "Clicks" : "Reward",
    reward: count(reward),
    late: `${count(late)} more came late`,
    "rate-title": clicks ? "Click rate" : "Reward an impression",
    rate: impressions ? rate(reward / impressions) : "–",
    random: lift.reason ? "" : `about ${rate(lift.random)} at random`,
    lift: lift.reason ? "–" : signed(lift.value) + unit,
    "lift-note": lift.reason ?? `95%: ${signed(lift.low)} to ${signed(lift.high)}`,
  };
  for (const [id, text] of Object.entries(texts)) $(id).textContent = text;
  $("lift").title = lift.reason ? "" : `On the latest ${count(lift.impressions)} impressions`;
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS($("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(text);
  return node;
}

function showChart({ periods, period_seconds: seconds, clicks }) {
  const length = seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${amount(seconds / 60)} min` : `${amount(seconds / 3600)} h`;
  $("chart-title").textContent = `${clicks ? "Clicks" : "Reward"} over time, in each ${length}`;
  const { width, height } = $("chart").getBoundingClientRect();
  if (!periods.length) {
    $("chart").replaceChildren(shape("text", { x: 0, y: height / 2 }, "No page has been learnt yet."));
    return;
  }
  const [left, top, bottom] = [44, 8, height - 22];
  const [start, end] = [periods[0][0], periods.at(-1)[0] + seconds];
  const rewards = periods.map((period) => period[2]);
  const [least, most] = [Math.min(0, ...rewards), Math.max(1, ...rewards)];
  const x = (time) => left + ((width - left) * (time - start)) / (end - start);
  const y = (value) => bottom - ((bottom - top) * (value - least)) / (most - least);
  const style = end - start > 43200 ? { dateStyle: "medium", timeStyle: "short" } : { timeStyle: "medium" };
  const clock = (time) => new Date(1000 * time).toLocaleString([], style);
  $("chart").replaceChildren(
    ...[...new Set([least, 0, most])].flatMap((value) => [
      shape("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, amount(value)),
    ]),
    ...periods.map(([time, impressions, reward]) =>
      shape(
        "rect",
        { x: x(time), width: 0.85 * (x(time + seconds) - x(time)), y: y(Math.max(0, reward)), height: Math.abs(y(reward) - y(0)) },
        shape("title", {}, `${clock(time)}: ${count(reward)} in ${count(impressions)} impressions`),
      ),
    ),
    shape("text", { x: left, y: height - 4 }, clock(start)),
    shape("text", { x: width, y: height - 4, "text-anchor": "end" }, clock(end)),
  );
}

$("more").onclick = () => {
  shown = Math.min(2 * shown, MOST_ITEMS);
  showingProblems(refresh);
};

for (;;) {
  if (!document.hidden) await showingProblems(refresh);
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
