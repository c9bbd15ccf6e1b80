/** A switch that this browser remembers. Where storage is refused, it lasts as long as the page. */
export class Preference {
  readonly #key: string;
  readonly #byDefault: () => boolean;
  #choice = $state<boolean>();

  constructor(name: string, byDefault: () => boolean = () => false) {
    this.#key = `playbook-runtime.${name}`;
    this.#byDefault = byDefault;
    try {
      const stored = localStorage.getItem(this.#key);
      if (stored !== null) this.#choice = stored === 'true';
    } catch {
      // The default holds.
    }
  }

  get isOn(): boolean {
    return this.#choice ?? this.#byDefault();
  }

  toggle(): void {
    this.#choice = !this.isOn;
    try {
      localStorage.setItem(this.#key, String(this.#choice));
    } catch {
      // The choice holds until the page is left.
    }
  }
}
