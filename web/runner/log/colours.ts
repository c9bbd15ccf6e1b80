// Turns the colours that a program asks for into ones that can be read, on a light ground and on a dark one.

export type Rgb = readonly [red: number, green: number, blue: number];
/** A place in the terminal's palette of 256, or a true colour. */
export type Colour = number | Rgb;

export interface Colouring {
  readonly ink?: Colour | undefined;
  readonly ground?: Colour | undefined;
  readonly isDim?: boolean;
  readonly isInverse?: boolean;
}

interface Theme {
  readonly text: Rgb;
  /** Of the grounds that a line may be shown on, the one that is nearest to its text. */
  readonly ground: Rgb;
  /** The eight standard colours, and then their bright forms. */
  readonly palette: readonly Rgb[];
}

/** WCAG asks for 4.5. */
const LEAST_CONTRAST = 4.6;
const BLACK: Rgb = [0, 0, 0];
const WHITE: Rgb = [255, 255, 255];

const rgbOf = (hex: number): Rgb => [hex >> 16, (hex >> 8) & 255, hex & 255];

const LIGHT: Theme = {
  text: rgbOf(0x171b22),
  ground: rgbOf(0xeceef2),
  palette: [
    0x171b22, 0xbd1f2b, 0x13733a, 0x8a5200, 0x2257d6, 0x8a35b5, 0x0b6c78, 0x566070, 0x566070, 0xa3121d,
    0x0b5f2d, 0x734400, 0x1745b3, 0x72259a, 0x065863, 0x171b22,
  ].map(rgbOf),
};
const DARK: Theme = {
  text: rgbOf(0xdde2ea),
  ground: rgbOf(0x232b3d),
  palette: [
    0x8b95a5, 0xff8d92, 0x5fd38b, 0xf2bd5b, 0x85adff, 0xdc9df5, 0x62d2dd, 0xdde2ea, 0xa0a9b8, 0xffb0b3,
    0x8ce8ae, 0xffd98c, 0xadc8ff, 0xebc0fc, 0x97e7ee, 0xffffff,
  ].map(rgbOf),
};
/** Programs expect the standard colours to be deep when they are grounds, as in white on red. */
const GROUNDS = [
  0x000000, 0xb3202b, 0x1a7a40, 0xd9a62e, 0x2450bf, 0x8a35b5, 0x12737f, 0xd0d5dd, 0x566070, 0xff8d92,
  0x5fd38b, 0xffd98c, 0x85adff, 0xdc9df5, 0x62d2dd, 0xffffff,
].map(rgbOf);

/** As CSS, which follows the `color-scheme` of the place where the text is. What is left out is that place's own. */
export function cssOf(colouring: Colouring): { color?: string; background?: string } {
  const { ink, ground, isDim, isInverse } = colouring;
  if (ink === undefined && ground === undefined && !isDim && !isInverse) return {};
  const [light, dark] = [paint(colouring, LIGHT), paint(colouring, DARK)];
  const either = (a: Rgb, b: Rgb): string => `light-dark(rgb(${a.join(' ')}), rgb(${b.join(' ')}))`;
  const color = either(light.ink, dark.ink);
  return ground !== undefined || isInverse
    ? { color, background: either(light.ground, dark.ground) }
    : { color };
}

function paint(colouring: Colouring, theme: Theme): { ink: Rgb; ground: Rgb } {
  const hasGround = colouring.ground !== undefined;
  let ink = colouring.ink === undefined ? theme.text : resolve(colouring.ink, theme.palette);
  let ground = hasGround ? resolve(colouring.ground, GROUNDS) : theme.ground;
  // Black and white are greys in the palettes, so that they show on the theme's own ground.
  if (hasGround && (colouring.ink === 0 || colouring.ink === 7 || colouring.ink === 15))
    ink = colouring.ink === 0 ? BLACK : WHITE;
  if (colouring.isInverse) [ink, ground] = [ground, ink];
  return { ink: readableOn(ground, colouring.isDim ? mix(ink, ground, 0.35) : ink), ground };
}

function resolve(colour: Colour, standard: readonly Rgb[]): Rgb {
  if (typeof colour !== 'number') return colour;
  if (colour < 16) return standard[colour] as Rgb;
  if (colour >= 232) return mix(BLACK, WHITE, (8 + 10 * (colour - 232)) / 255);
  const level = (step: number): number => (step === 0 ? 0 : 55 + 40 * step);
  const cube = colour - 16;
  return [level(Math.floor(cube / 36)), level(Math.floor(cube / 6) % 6), level(cube % 6)];
}

/** Moves the ink towards white or black, no further than it must. On any ground one of the two is enough. */
function readableOn(ground: Rgb, ink: Rgb): Rgb {
  const extreme = contrast(WHITE, ground) > contrast(BLACK, ground) ? WHITE : BLACK;
  for (let share = 0; share < 1; share += 0.05) {
    const moved = mix(ink, extreme, share);
    if (contrast(moved, ground) >= LEAST_CONTRAST) return moved;
  }
  return extreme;
}

function mix(from: Rgb, to: Rgb, share: number): Rgb {
  const channel = (at: 0 | 1 | 2): number => Math.round(from[at] + (to[at] - from[at]) * share);
  return [channel(0), channel(1), channel(2)];
}

function contrast(a: Rgb, b: Rgb): number {
  const ratio = (luminance(a) + 0.05) / (luminance(b) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

function luminance([red, green, blue]: Rgb): number {
  const linear = (value: number): number =>
    value <= 10 ? value / 255 / 12.92 : ((value / 255 + 0.055) / 1.055) ** 2.4;
  return 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue);
}
