// The form, and the address. Settings are the fields' texts by name, which only the server reads.

export const form = document.forms[0]
const DEFAULTS = Object.freeze(Object.fromEntries(new FormData(form)))

const twoDigits = (x) => Number(x.toPrecision(2))
const count = (place) => place > 13 ? `2^${place}` : String(2 ** place)
const momentum = (gap) => gap < 1e-4 ? `1-${gap.toExponential()}` : String(+(1 - gap).toFixed(6))
// Each slider runs over the powers of its base. That of the momentum moves 1 − β.
const DIALS = {
  lr: {base: 10, min: -8, max: 2, step: 0.05, text: (place) => String(twoDigits(10 ** place))},
  momentum: {base: 0.1, min: 0, max: 10, step: 0.05, text: (place) => momentum(twoDigits(0.1 ** place))},
  batch_size: {base: 2, min: 0, max: 20, step: 1, text: count},
  steps: {base: 2, min: 1, max: 64, step: 1, text: count},
}
const slider = (name) => form.querySelector(`[data-dial=${name}]`)

// The query that has these settings, without those that are as usual.
export function query(settings) {
  const unusual = Object.keys(DEFAULTS).filter((name) => settings[name] != DEFAULTS[name])
  return String(new URLSearchParams(unusual.map((name) => [name, settings[name]])))
}

function settingsIn(text) {
  const given = new URLSearchParams(text)
  return Object.fromEntries(Object.keys(DEFAULTS).map((x) => [x, given.get(x) ?? DEFAULTS[x]]))
}

export function readAddress() {
  const given = new URLSearchParams(location.search)
  return {
    settings: settingsIn(location.search),
    pins: [...new Set(given.getAll("pin").map((pin) => query(settingsIn(pin))))],
    unknown: [...given.keys()].filter((name) => name != "pin" && !Object.hasOwn(DEFAULTS, name)),
  }
}

export function writeAddress({settings, pins}) {
  const given = new URLSearchParams(query(settings))
  for (const pin of pins) given.append("pin", pin)
  const search = given.size ? `?${given}` : ""
  if (search != location.search) history.replaceState(null, "", `/${search}`)
}

// What each field last held for certain. Text that is still being typed is left alone.
const held = {...DEFAULTS}

export function fill(settings, dials = {}) {
  for (const [name, text] of Object.entries(settings))
    if (held[name] != text) form.elements[name].value = held[name] = text
  for (const [name, value] of Object.entries(dials)) {
    slider(name).value = Math.log(Math.max(value, Number.MIN_VALUE)) / Math.log(DIALS[name].base)
    slider(name).setAttribute("aria-valuetext", settings[name])
  }
}

// `edited` hears the field's name, its text, and whether a slider is still being dragged.
export function listen(edited) {
  form.onsubmit = (event) => event.preventDefault()
  form.onchange = ({target: {name, value}}) => name && edited(name, held[name] = value, false)
  for (const [name, {min, max, step, text}] of Object.entries(DIALS)) {
    const moved = ({type, target}) => {
      form.elements[name].value = held[name] = text(target.valueAsNumber)
      edited(name, held[name], type == "input")
    }
    Object.assign(slider(name), {min, max, step, oninput: moved, onchange: moved})
  }
}
