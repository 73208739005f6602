// One trajectory, by the extrapolated midpoint rule of Gragg, Bulirsch and Stoer, up to order 12.

/** @import { Formulas } from "./formulas.js" */

const COLUMNS = 6;
const OVERHEAD = 20; // of an evaluation, in operations

export class Orbit {
  /**
   * @param {Formulas} rates
   * @param {Float64Array} inputs the state, the parameters and the time
   * @param {number[]} sizes the natural size of each variable of the state
   * @param {number} tol relative to those; 0 for a map
   */
  constructor(rates, inputs, sizes, tol) {
    this.rates = rates;
    this.inputs = inputs;
    this.sizes = sizes;
    this.tol = tol;
    this.length = Infinity; // of the next step
    this.work = 0; // operations so far
    const row = () => new Float64Array(sizes.length);
    this.table = Array.from({ length: COLUMNS }, row);
    this.first = row();
    this.slope = row();
    this.older = row();
    this.newer = row();
    this.trial = inputs.slice();
    /** @type {(before: Float64Array, length: number) => void} */
    this.afterStep = () => {};
  }

  get time() {
    return this.inputs[this.inputs.length - 1];
  }

  /**
   * Go on to a time. Returns false if the motion diverges, or the work passes its limit.
   * @param {number} end
   * @param {number} mostWork
   */
  advance(end, mostWork) {
    const clock = this.inputs.length - 1;
    if (!this.tol) {
      for (; this.inputs[clock] < Math.round(end); this.inputs[clock]++) {
        this.inputs.set(this.rates.evaluate(this.inputs, this.slope));
      }
      return this.inputs.every(Number.isFinite);
    }
    while (this.time !== end) {
      const left = end - this.time;
      const length = left / Math.max(1, Math.ceil(Math.abs(left) / this.length));
      if (this.work > mostWork || this.time + length === this.time) return false;
      const { after, columns } = this.step(this.inputs, length);
      if (columns > COLUMNS) {
        this.length = Math.abs(length) / 2;
        continue;
      }
      const before = this.inputs;
      this.inputs = after;
      if (length === left) after[clock] = end;
      this.length = Math.abs(length) * (columns < COLUMNS ? 2 : 1.1);
      this.afterStep(before, length);
    }
    return true;
  }

  /**
   * Changes of the state are extrapolated, and not the state, so that round-off stays small.
   * @param {Float64Array} from
   * @param {number} length
   */
  step(from, length) {
    const { rates, table, first, slope, older, newer, trial, sizes } = this;
    const [size, clock] = [sizes.length, from.length - 1];
    rates.evaluate(from, first);
    let column = 0;
    for (; column < COLUMNS; column++) {
      const parts = 2 * column + 2;
      const h = length / parts;
      for (let i = 0; i < size; i++) {
        older[i] = 0;
        newer[i] = h * first[i];
      }
      for (let part = 1; part < parts; part++) {
        for (let i = 0; i < size; i++) trial[i] = from[i] + newer[i];
        trial[clock] = from[clock] + part * h;
        rates.evaluate(trial, slope);
        for (let i = 0; i < size; i++) {
          const next = older[i] + 2 * h * slope[i];
          older[i] = newer[i];
          newer[i] = next;
        }
      }
      this.work += parts * (rates.cells.length + OVERHEAD);
      let isGood = column > 1;
      for (let i = 0; i < size; i++) {
        let value = newer[i];
        let change = 0;
        for (let k = 0; k < column; k++) {
          const ratio = (column + 1) / (column - k);
          change = (value - table[k][i]) / (ratio * ratio - 1);
          table[k][i] = value;
          value += change;
        }
        table[column][i] = value;
        isGood &&= Number.isFinite(value);
        isGood &&=
          Math.abs(change) <= this.tol * Math.max(sizes[i], Math.abs(from[i]), Math.abs(value));
      }
      if (isGood) break;
    }
    const after = from.slice();
    for (let i = 0; i < size; i++) after[i] += table[Math.min(column, COLUMNS - 1)][i];
    after[clock] += length;
    return { after, columns: column + 1 };
  }
}
