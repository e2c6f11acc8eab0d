import { make } from "../dom.js";

// The least, the most, and whether the scale is logarithmic.
const RANGES = {
  temperature: [0.05, 2],
  "top-k": [1, 1000, true],
  "top-p": [0.01, 1],
  nucleus: [0.01, 1],
  typical: [0.01, 1],
  "min-p": [0.001, 1, true],
  epsilon: [0.00001, 0.1, true],
  eta: [0.00001, 0.1, true],
  "top-n-sigma": [0, 4],
  mirostat: [0.5, 10],
  "repetition-penalty": [1, 2],
};
const STEP = /([a-z-]+)\s*:\s*([\d.]+(?:e[-+]?\d+)?)/g;

/** A slider for each step of a strategy that has a range. Moving one calls `onMove` with the new strategy. */
export function slidersFor(strategy, onMove) {
  const values = new Map();
  const rewritten = () => strategy.replace(STEP, (step, name, _, at) => (values.has(at) ? `${name}:${values.get(at)}` : step));
  return [...strategy.matchAll(STEP)].flatMap(({ 1: name, 2: value, index }) => {
    if (!Object.hasOwn(RANGES, name)) return [];
    const [least, most, isLogarithmic] = RANGES[name];
    const scaled = isLogarithmic ? Math.log10 : Number;
    const oninput = ({ target }) => {
      const number = isLogarithmic ? 10 ** target.value : Number(target.value);
      const rounded = name === "top-k" ? Math.round(number) : Number(number.toPrecision(isLogarithmic ? 2 : 3));
      values.set(index, (target.ariaValueText = rounded));
      onMove(rewritten());
    };
    const range = { type: "range", min: scaled(least), max: scaled(most), step: 0.01, value: scaled(value) };
    return [make("input", { ...range, ariaLabel: name, ariaValueText: value, title: name, oninput })];
  });
}
