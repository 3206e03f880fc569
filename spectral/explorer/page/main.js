// The page's whole state is one view: the settings and the pins, which are in the address.
// Only a press makes a new view, and presses are taken one at a time, in the order they came.

import * as controls from "./controls.js"
import * as draw from "./draw.js"
import {element, facts, say} from "./draw.js"
import {Answers, Lost, ask, newJob} from "./jobs.js"

const {settings, pins, unknown} = controls.readAddress()
let view = {settings, pins: pins.slice(0, facts.pinColours.length)}
let dragging = false, lost = false, lastCurve = {}
const presses = []
const answers = new Answers(arrived, failed)

// A press is a function from a view to the next, which may take its time.
async function press(action) {
  if (presses.push(action) > 1) return showProgress()
  while (presses.length) {
    showProgress()
    try {
      view = await presses[0](view)
    } catch (error) {
      failed(error)
    }
    presses.shift()
    show()
  }
}

function userPress(action) {
  say({advice: ""})
  press(action)
}

function advised(view, advice) {
  say({advice})
  return view
}

const changed = (view, texts) => ({...view, settings: {...view.settings, ...texts}})

// How to read a file goes with its content, so other content starts afresh.
function withFile(view, file) {
  const reading = file.file == view.settings.file ? [] : facts.reading.map((name) => [name, ""])
  return changed(view, {...Object.fromEntries(reading), ...file})
}

const isBehind = ({watched, name, file}, named) => watched && name == named.name && file != named.file

// The file that the command named may have been saved again.
async function upToDate(view) {
  const named = view.settings.watched ? await ask("named") : {}
  return isBehind(view.settings, named) ? withFile(view, named) : view
}

async function begin(view) {
  const named = await ask("named")
  if (unknown.length) say({advice: `There is no setting called ${unknown.join(" or ")}.`})
  if (location.search || !named.file) return upToDate(view)
  return withFile(view, {...named, source: "file", watched: "yes"})
}

const upload = (file) => async (view) => {
  if (file.size > facts.uploadMegabytes * 1e6)
    return advised(view, `${file.name} was not read: an upload may have ${facts.uploadMegabytes} MB. ` +
      "Name a larger file in the command: spectral explore FILE.")
  const body = await file.arrayBuffer().catch(() => null)
  if (!body) return advised(view, `${file.name} could not be read. Choose it again.`)
  const kept = await ask(`upload?${new URLSearchParams({name: file.name})}`, {body})
  if (kept.refusal) return advised(view, kept.refusal)
  forgetRefusals()
  return withFile(view, {...kept, watched: ""})
}

function tune(name) {
  const job = newJob()
  async function action(before) {
    job.begun = Date.now()
    const view = await upToDate(before)
    const best = await ask(`${name}?${controls.query(view.settings)}`, {job})
    if (!best?.texts) return advised(view, `Not tuned. ${best?.refusal ?? "The search was stopped."}`)
    return advised(changed(view, best.texts), best.notes)
  }
  return Object.assign(action, {job})
}

function stopTuning() {
  for (const {job} of presses) job?.control.abort()
}

async function pin(before) {
  const view = await upToDate(before), run = controls.query(view.settings)
  if (view.pins.includes(run)) return view
  if (answers.known.get(`curve?${run}`)?.refusal) return advised(view, "There is no run to pin.")
  if (view.pins.length == facts.pinColours.length)
    return advised(view, `At most ${view.pins.length} runs can be pinned. Remove one first.`)
  return {...view, pins: [...view.pins, run]}
}

const unpin = (run) => userPress((view) => ({...view, pins: view.pins.filter((x) => x != run)}))

function show() {
  const now = controls.query(view.settings)
  const about = (query, ...jobs) => jobs.map((job) => `${job}?${query}`)
  const known = (query, job) => answers.known.get(`${job}?${query}`)
  const run = (query) => ({query, source: known(query, "source"), curve: known(query, "curve")})
  const {source, curve} = run(now)
  const parts = {source, curve, limits: known(now, "limits"), modes: known(now, "modes")}
  if (curve?.refusal) Object.assign(parts, {limits: {}, modes: {}})
  else if (curve && !curve.splits) parts.modes = {refusal: "Only a finite final risk above 0 is split."}

  lastCurve = curve ?? lastCurve
  draw.curve(lastCurve)
  if (source) draw.source(source)
  if (parts.limits) draw.limits(parts.limits, curve?.whole && curve.finals.total)
  if (parts.modes) draw.modes(parts.modes)
  for (const [part, answer] of Object.entries(parts)) draw.fade(part, !answer)
  draw.pins(view.pins.map(run), {source, curve: lastCurve}, unpin)
  say({chosen: view.settings.file && view.settings.name})

  const needed = ["curve", "limits", "modes"].filter((job) => !parts[job] || known(now, job))
  if (!lost)
    answers.want(
      [now, ...view.pins].flatMap((query) => about(query, "source")),
      about(now, ...needed),
      view.pins.flatMap((query) => about(query, "curve")),
    )
  showProgress()
  if (!presses.length) controls.fill(view.settings, source?.dials)
  if (!dragging) controls.writeAddress(view) // browsers limit how often it may change
}

function showProgress() {
  const search = presses[0]?.job, [job] = answers.running.values()
  const status = search ? "Tuning…" : presses.length || answers.busy ? "Computing…" : ""
  draw.progress(lost ? "" : status, search ?? job)
  element("stop").hidden = !search
  element("lost").hidden = !lost
}

function arrived(question, answer) {
  // A curve that comes during a drag is drawn, and stays faded as out of date.
  const pinned = view.pins.some((query) => question == `curve?${query}`)
  if (answer?.lines && !pinned) lastCurve = answer
  show()
}

function failed(error) {
  if (!(error instanceof Lost)) return reportError(error)
  lost = true
  showProgress()
}

// A refusal for want of a file ends when the file comes.
function forgetRefusals() {
  for (const [question, {refusal}] of answers.known) if (refusal) answers.known.delete(question)
}

async function watch() {
  try {
    const named = await ask("named")
    if (lost) forgetRefusals()
    if (lost || (isBehind(view.settings, named) && !presses.length)) press(upToDate)
    lost = false
  } catch (error) {
    failed(error)
  }
  setTimeout(watch, 1000)
}

controls.listen((name, text, midDrag) => {
  dragging = midDrag
  if (!presses.includes(pin)) stopTuning() // its result would be out of date, and nothing waits for it
  userPress((view) => changed(view, {[name]: text}))
})
element("upload").onchange = ({target}) => {
  for (const file of target.files) userPress(upload(file))
  target.value = "" // or choosing the same file again would pass unnoticed
}
for (const name of ["tune", "tune-both"]) element(name).onclick = () => userPress(tune(name))
element("pin").onclick = () => userPress(pin)
element("clear").onclick = () => userPress((view) => ({...view, pins: []}))
element("stop").onclick = stopTuning
controls.form.inert = false

press(begin)
watch()
setInterval(() => {
  answers.killUnwanted()
  showProgress()
}, 100)
