import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { atFileEnd } from '../support/file-end.js';
import { findProgram, needProgram } from '../support/needs.js';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
const DESKTOP = { width: 1280, height: 860 };
const LOOKS = [
  ['light', DESKTOP],
  ['dark', { width: 375, height: 760 }],
] as const;
const MOST_PRESSES = 5;

let launching;

function launch(context) {
  // The build without a user interface takes a third less time.
  const executablePath = findProgram('chromium-headless-shell') ?? needProgram(context, 'chromium');
  const browser = chromium.launch({ executablePath });
  atFileEnd.push(async () => {
    launching = undefined;
    await (await browser).close();
  });
  return browser;
}

/** A page in real Chromium. The test fails on a script error, a breach of the content security policy, or a request elsewhere. */
export async function openPage(context, baseURL: string) {
  launching ??= launch(context);
  const browserContext = await (
    await launching
  ).newContext({ baseURL, viewport: DESKTOP, reducedMotion: 'reduce' });
  const page = await browserContext.newPage();
  const faults = [];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on(
    'console',
    (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()),
  );
  await browserContext.route(
    ({ hostname }) => hostname !== '127.0.0.1',
    (route) => route.abort().then(() => faults.push(route.request().url())),
  );
  onTestFinished(async () => {
    await browserContext.close();
    expect(faults).toEqual([]);
  });
  return page;
}

export async function signIn(page, token: string, path = '/') {
  await page.goto(path);
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
  await page.getByRole('navigation').waitFor();
}

/**
 * A button that answers or starts something turns a press away if it has just moved, or if what it acts on has just
 * changed. That can happen between Playwright's look at the button and its press, which may then also miss it. A person
 * would press again, and so does this.
 */
async function untilTaken(page, act: () => Promise<unknown>) {
  for (let presses = 0; presses < MOST_PRESSES; presses++) {
    const watch = await page.evaluateHandle(() => {
      const seen = {};
      const note = (event) =>
        Object.assign(seen, { event, readyButton: event.target.closest('button:not([aria-disabled=true])') });
      addEventListener('click', note, { capture: true, once: true });
      return seen;
    });
    await act();
    if (await watch.evaluate(({ event, readyButton }) => readyButton && !event.defaultPrevented)) return;
  }
  throw new Error(`The page took none of ${MOST_PRESSES} presses.`);
}

/** Clicks a button that has a reading pause. */
export const press = (button) => untilTaken(button.page(), () => button.click());

/** Presses Enter once the button with this name has had its reading pause. The focus is on it, or in its form. */
export const pressEnter = (page, name: string) =>
  untilTaken(page, async () => {
    await whenReady(page, name);
    await page.keyboard.press('Enter');
  });

/** Waits until the reading pause of the button with this name is over. */
export async function whenReady(page, name: string) {
  await painted(page);
  await page.getByRole('button', { name, exact: true, disabled: false }).waitFor();
}

/** Waits until the page has been laid out and painted as it now is. */
export const painted = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

/** Passes axe and fits its width, light on a desktop and dark on a phone. With SCREENSHOTS set to a folder, it saves both. */
export async function expectSound(page, name: string) {
  await page.evaluate(`window.axe || (function () { ${AXE} }).call(window)`);
  for (const [colorScheme, viewport] of LOOKS.toReversed()) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    if (process.env.SCREENSHOTS)
      await page.screenshot({
        path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`),
        fullPage: true,
      });
    const found = await page.evaluate(async () => ({
      violations: (await axe.run({ resultTypes: ['violations'] })).violations.map(
        ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
      ),
      overflow: document.documentElement.scrollWidth - innerWidth,
    }));
    expect(found, `${name} in ${colorScheme}`).toEqual({ violations: [], overflow: 0 });
  }
}
