import { z } from 'zod';
import { API_PREFIX } from '../../protocol/api.js';
import { afterQuery, listAuditQuery, secretBody, tokenBody } from '../request-schemas.js';
import { auditListing, auditPage, secret, token } from '../response-schemas.js';
import { route } from '../route.js';

const tokens = z.object({ tokens: z.array(token) });

export const adminRoutes = [
  route({
    id: 'createToken',
    method: 'POST',
    path: `${API_PREFIX}/tokens`,
    summary: 'Create a token',
    body: tokenBody,
    replies: {
      201: { description: 'The token, shown this once', schema: token.extend({ token: z.string() }) },
    },
    handle: ({ api, body }) => api.createToken(body),
  }),
  route({
    id: 'listTokens',
    method: 'GET',
    path: `${API_PREFIX}/tokens`,
    summary: 'List tokens',
    replies: { 200: { description: 'All but the tokens themselves', schema: tokens } },
    handle: ({ api }) => api.listTokens(),
  }),
  route({
    id: 'revokeTokens',
    method: 'DELETE',
    path: `${API_PREFIX}/tokens/:name`,
    summary: 'Revoke the tokens with this name, or the one with this id',
    replies: {
      200: {
        description: 'Those that were revoked, and the person whom the name meant',
        schema: tokens.extend({
          person: z.object({ name: z.string(), was_signed_in: z.boolean() }).nullable(),
        }),
      },
    },
    handle: ({ api, params }) => api.revokeTokens(params.name),
  }),
  route({
    id: 'listSecrets',
    method: 'GET',
    path: `${API_PREFIX}/secrets`,
    summary: "List the vault's names",
    replies: { 200: { description: 'Names and times', schema: z.object({ secrets: z.array(secret) }) } },
    handle: ({ api }) => api.listSecrets(),
  }),
  route({
    id: 'setSecret',
    method: 'PUT',
    path: `${API_PREFIX}/secrets/:name`,
    summary: 'Store a secret',
    body: secretBody,
    replies: { 200: { description: 'Stored', schema: z.object({ replaced: z.boolean() }) } },
    handle: ({ api, params, body }) => api.setSecret(params.name, body.value),
  }),
  route({
    id: 'removeSecret',
    method: 'DELETE',
    path: `${API_PREFIX}/secrets/:name`,
    summary: 'Remove a secret',
    replies: { 204: { description: 'Removed' } },
    handle: ({ api, params }) => api.removeSecret(params.name),
  }),
  route({
    id: 'readAudit',
    method: 'GET',
    path: `${API_PREFIX}/audit`,
    summary: 'Read the audit log, oldest first',
    query: afterQuery,
    replies: { 200: { description: 'Up to 1,000 entries', schema: auditPage } },
    handle: ({ api, query }) => api.readAudit(query),
  }),
  route({
    id: 'listAudit',
    method: 'GET',
    path: `${API_PREFIX}/audit/entries`,
    summary: 'List audit entries, newest first',
    query: listAuditQuery,
    replies: { 200: { description: 'A page of entries', schema: auditListing } },
    handle: ({ api, query }) => api.listAudit(query),
  }),
];
