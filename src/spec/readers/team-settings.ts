import type { z } from 'zod';
import { authKeys, notificationKeys } from '../config-keys.js';
import { Section } from '../yaml/section.js';

export type AuthSettings = z.output<typeof authKeys>;
export type Notification = z.output<typeof notificationKeys>;

export function readAuth(config: Section): AuthSettings {
  const section = config.section('auth');
  if (!section) return authKeys.parse({});
  section.refuseWithout(
    'identity_header',
    section.node('identity_header') ? [] : ['groups_header', 'default_role'],
  );
  section.refuseWithout(
    'groups_header',
    section.node('groups_header') ? [] : ['operator_groups', 'admin_groups'],
  );
  const auth = readAll(section, authKeys);
  if (auth.identity_header && auth.trusted_proxies?.length === 0) {
    const fix = "List the proxy's addresses under `trusted_proxies`. From anyone else the header is ignored.";
    section.error(section.at('identity_header'), 'no proxy is trusted to send this header.', fix);
  }
  return auth;
}

export function readNotifications(config: Section): Notification[] {
  return config.items('notifications').flatMap((node, index) => {
    const section = Section.open(node, `notification ${index + 1}`, config.faults);
    return section ? readAll(section, notificationKeys) : [];
  });
}

/** Whole only if no fault was reported. */
function readAll<Keys extends z.ZodObject>(section: Section, keys: Keys): z.output<Keys> {
  const names = Object.keys(keys.shape);
  section.refuseOtherKeys(names);
  return Object.fromEntries(names.map((name) => [name, section.read(keys, name)])) as z.output<Keys>;
}
