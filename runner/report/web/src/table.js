// Reads results that are stored by column. A result is known by its row.

import { groupBy } from "./dom.js";

/** @typedef {import("./types.js").Result} Result */

const EMPTY_COLUMN = { values: [null], codes: [] };

export class Table {
  /** @param {import("./types.js").StoredTable} stored */
  constructor(stored) {
    this.stored = stored;
    this.rows = Array.from({ length: stored.length }, (_, row) => row);
  }

  /**
   * @template {keyof Result} Name
   * @param {Name} name
   */
  column(name) {
    return /** @type {{ values: (Result[Name] | null)[], codes: number[] }} */ (
      this.stored.columns[name] ?? EMPTY_COLUMN
    );
  }

  /**
   * @template {keyof Result} Name
   * @param {number} row
   * @param {Name} name
   */
  get(row, name) {
    const { values, codes } = this.column(name);
    return /** @type {Result[Name]} */ (values[codes[row] ?? 0]);
  }

  /** @param {number} row */
  result(row) {
    const names = /** @type {(keyof Result)[]} */ (Object.keys(this.stored.columns));
    const fields = Object.fromEntries(names.map((name) => [name, this.get(row, name)]));
    return /** @type {Result} */ (/** @type {unknown} */ (fields));
  }

  /**
   * @template {keyof Result} Name
   * @param {Name} name
   */
  distinct(name) {
    return /** @type {NonNullable<Result[Name]>[]} */ (this.column(name).values.slice(1));
  }

  /**
   * A test of rows that asks `accepts` once for each distinct value.
   * @template {keyof Result} Name
   * @param {Name} name
   * @param {(value: NonNullable<Result[Name]>) => boolean} accepts
   * @returns {(row: number) => boolean}
   */
  test(name, accepts) {
    const { values, codes } = this.column(name);
    const answers = values.map((value) => value != null && accepts(value));
    return (row) => answers[codes[row] ?? 0];
  }

  /**
   * The rows that agree with `row` in these columns, itself included.
   * @param {number} row
   * @param {(keyof Result)[]} names
   */
  alike(row, names) {
    const columns = names.map((name) => this.column(name).codes);
    return columns.reduce((rows, codes) => rows.filter((other) => codes[other] === codes[row]), this.rows);
  }

  /** @param {number[]} rows @param {(keyof Result)[]} names */
  groups(rows, names) {
    const columns = names.map((name) => this.column(name));
    /** @param {number} row */
    const key = (row) =>
      columns.reduce((sum, { values, codes }) => sum * values.length + (codes[row] ?? 0), 0);
    return [...groupBy(rows, key).values()];
  }
}
