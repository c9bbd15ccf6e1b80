/** An array whose front can be dropped in constant time, which `shift` does not do for a long one. */
export class Queue<Item> {
  #items: Item[] = [];
  #head = 0;

  get length(): number {
    return this.#items.length - this.#head;
  }

  get last(): Item | undefined {
    return this.length > 0 ? this.#items.at(-1) : undefined;
  }

  at(index: number): Item | undefined {
    return this.#items[this.#head + index];
  }

  push(item: Item): void {
    this.#items.push(item);
  }

  dropLast(): void {
    this.#items.pop();
  }

  dropFirst(): void {
    if (++this.#head * 2 < this.#items.length) return;
    this.#items = this.#items.slice(this.#head);
    this.#head = 0;
  }
}
