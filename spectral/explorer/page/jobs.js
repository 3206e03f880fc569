// Asking the server. A question is a job and its settings, such as "curve?lr=0.1". An answer is
// kept under its question, so it cannot be shown beside other settings.

// How long the controls rest before work that nobody wants is killed.
const PATIENCE_MS = 400

export class Lost extends Error {}

// The last line of a reply is the answer, and those before it are progress.
export async function ask(question, {job = {}, body} = {}) {
  let answer
  try {
    const response = await fetch(question, {method: "POST", body, signal: job.control?.signal})
    if (!response.ok) return {refusal: `The explorer refused this: ${response.statusText}.`}
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
    for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
      const lines = (rest + chunk.value).split("\n")
      rest = lines.pop()
      for (const message of lines.map((line) => JSON.parse(line)))
        if (message.progress) Object.assign(job, message.progress)
        else answer = message
    }
  } catch {
    // Either we hung up or the server did.
  }
  if (!answer && !job.control?.signal.aborted) throw new Lost()
  return answer
}

export const newJob = () => ({control: new AbortController(), begun: Date.now()})

export class Answers {
  known = new Map()
  running = new Map()
  #wanted = []
  #changed = 0

  // `arrived` hears each answer, or none if the job was killed, and `failed` each error.
  constructor(arrived, failed) {
    Object.assign(this, {arrived, failed})
  }

  // Each list is worked through in order, beside the others. During a drag, older work ends first.
  want(...lists) {
    const wanted = lists.flat()
    if (String(wanted) != String(this.#wanted)) this.#changed = Date.now()
    this.#wanted = wanted
    for (const question of this.known.keys())
      if (!wanted.includes(question)) this.known.delete(question)
    if (this.#unwanted().length) return
    for (const list of lists) {
      const next = list.find((question) => !this.known.has(question))
      if (next && !this.running.has(next)) this.#run(next).catch(this.failed)
    }
  }

  killUnwanted() {
    if (Date.now() - this.#changed > PATIENCE_MS)
      for (const [, job] of this.#unwanted()) if (!job.preparing) job.control.abort()
  }

  get busy() {
    return this.#wanted.some((question) => !this.known.has(question))
  }

  #unwanted() {
    return [...this.running].filter(([question]) => !this.#wanted.includes(question))
  }

  async #run(question) {
    const job = newJob()
    this.running.set(question, job)
    const answer = await ask(question, {job}).finally(() => this.running.delete(question))
    if (answer) this.known.set(question, answer)
    this.arrived(question, answer)
  }
}
