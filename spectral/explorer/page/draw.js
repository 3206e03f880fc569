// Showing answers. Text reaches the page only through textContent, never as markup.

export const element = (id) => document.getElementById(id)
export const facts = JSON.parse(element("facts").textContent)

await Promise.all(facts.charts.map((chart) => Bokeh.embed.embed_item(chart)))
const model = (name) => Bokeh.documents.map((x) => x.get_model_by_name(name)).find(Boolean)

const ALWAYS_NAMED = ["method", "schedule", "lr"]

export function say(texts) {
  for (const [id, text = ""] of Object.entries(texts))
    if (element(id).textContent != text) element(id).textContent = text
}

export function fade(part, stale) {
  for (const x of document.querySelectorAll(`[data-part=${part}]`)) x.classList.toggle("stale", stale)
}

function plot(name, columns) {
  const source = model(name)
  const data = Object.fromEntries(Object.keys(source.data).map((x) => [x, columns?.[x] ?? []]))
  if (JSON.stringify(data) != JSON.stringify(source.data)) source.data = data // painting is slow
}

export function source({python, command}) {
  say({python, command})
}

export function curve({finals = {}, lines, when = "Final risk", kind, basis, notes, read, refusal}) {
  const {total, bias, variance, loss} = finals
  const line = loss ? "this run, with its floor" : "this run"
  say({total, bias, variance, loss, line, when, kind, basis, notes, read, refusal})
  plot("lines", lines)
}

export function modes(bars) {
  say({unsplit: bars.refusal})
  plot("bars", bars)
  if (bars.left) model("modes").x_range.setv({start: bars.left.at(-1) / 2, end: bars.right[0] * 2})
}

export function limits(bounds, risk) {
  let above
  for (const {id, cells} of element("limits").rows) {
    const {value = "", reason} = bounds[id] ?? {}
    const times = 0 < value / risk && value / risk < Infinity ? `, or ${(value / risk).toPrecision(3)} × risk` : ""
    cells[1].textContent = reason ? (reason == above ? "As above." : reason) : value + times
    cells[1].className = reason ? "hint" : ""
    above = reason
  }
}

// A label has every setting in which the runs in view differ.
function label(own, all) {
  const differs = (name) => all.some((other) => other[name] != own[name])
  const named = Object.keys(own).filter((name) => ALWAYS_NAMED.includes(name) || differs(name))
  return named.map((name) => own[name]).join(", ")
}

// `runs` are the pins and `current` the run of the controls, each with any source and curve so far.
export function pins(runs, current, unpin) {
  const all = [...runs, current].map((run) => run.source?.facts).filter(Boolean)
  const table = element("pins")
  while (table.rows.length > runs.length) table.deleteRow(-1)
  runs.forEach(({query, source = {}, curve = {}}, place) => {
    const [, number, words, last] = (table.rows[place] ?? newRow(table, place)).cells
    const {finals, refusal, kind, when} = curve
    const remark = refusal ?? [kind, finals?.loss && "with its floor", curve.whole === false && when]
      .filter(Boolean).join(", ")
    number.textContent = finals ? finals.loss ?? finals.total : refusal ? "none" : "…"
    words.textContent = [label(source.facts ?? {}, all), remark].filter(Boolean).join(" · ")
    words.title = Object.values(source.facts ?? {}).join(", ")
    last.firstChild.onclick = () => unpin(query)
  })
  const column = (name) => runs.map((run) => run.curve?.lines?.[name] ?? [])
  plot("pins", {steps: column("steps"), loss: column("loss"), colour: facts.pinColours.slice(0, runs.length)})
  frame([...runs, current].map((run) => run.curve).filter((x) => x?.span?.length))
}

function newRow(table, place) {
  const row = table.insertRow()
  const [line, , , last] = [0, 1, 2, 3].map(() => row.insertCell())
  line.appendChild(document.createElement("i")).style.color = facts.pinColours[place]
  const button = last.appendChild(document.createElement("button"))
  Object.assign(button, {textContent: "×", ariaLabel: `Remove pin ${place + 1}`})
  return row
}

function frame(curves) {
  if (!curves.length) return
  const {x_range, y_range} = model("curve"), ends = curves.flatMap((x) => x.span)
  x_range.end = 1.2 * Math.max(2, ...curves.flatMap((x) => x.lines.steps.slice(-1)))
  y_range.setv({start: Math.min(...ends) / 5, end: 3 * Math.max(...ends)})
}

export function progress(status, job) {
  const seconds = Math.floor((Date.now() - (job?.begun ?? Date.now())) / 1000)
  say({status: status && job?.preparing ? "Preparing…" : status, elapsed: seconds ? `${seconds} s` : ""})
  Object.assign(document.querySelector("progress"), {value: job?.done ?? 0, hidden: !job?.done})
}

for (const button of document.querySelectorAll("[data-copy]"))
  button.onclick = async () => {
    await navigator.clipboard.writeText(element(button.dataset.copy).textContent)
    button.textContent = "Copied"
    setTimeout(() => button.textContent = "Copy", 1000)
  }
