import { div, element } from "./dom.js";
import { short } from "./numbers.js";

/** A slider and a field for each parameter. */
export class Sliders {
  /**
   * @param {Slider[]} sliders
   * @param {(name: string, value: number) => void} onChange
   * @param {HTMLElement} reset
   */
  constructor(sliders, onChange, reset) {
    this.rows = sliders.map(({ name, symbol, unit, low, high, step, value }) => {
      const range = element("input", {
        type: "range",
        min: low,
        max: high,
        step,
        "aria-label": name,
      });
      const field = element("input", {
        type: "text",
        inputmode: "decimal",
        "aria-label": `Value of ${name}`,
      });
      range.addEventListener("input", () => {
        field.value = short(range.valueAsNumber);
        onChange(name, range.valueAsNumber);
      });
      field.addEventListener("change", () =>
        onChange(name, Number(field.value.replaceAll("−", "-").trim() || NaN)),
      );
      const label = element("span", { title: name }, symbol);
      return {
        name,
        value,
        range,
        field,
        row: div("slider", label, range, field, element("small", {}, unit)),
      };
    });
    const rows = div("sliders", ...this.rows.map(({ row }) => row));
    const longest = Math.max(2, ...sliders.map(({ symbol }) => symbol.length));
    rows.style.setProperty("--names", `${Math.min(longest + 1, 12)}ch`);
    this.element = element(
      "section",
      { class: "card parameters" },
      div("head", element("h2", {}, "Parameters"), reset),
      rows,
    );
    this.element.hidden = !sliders.length;
    this.show({});
  }

  /**
   * Derived defaults follow the others, so Python says what every value is.
   * @param {Values} params
   */
  show(params) {
    for (const { name, value, range, field } of this.rows) {
      range.valueAsNumber = Object.hasOwn(params, name) ? params[name] : value;
      field.value = short(Object.hasOwn(params, name) ? params[name] : value);
    }
  }
}
