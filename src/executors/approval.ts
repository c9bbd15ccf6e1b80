import { z } from 'zod';
import { defineAsker } from '../protocol/define-step-type.js';
import { StepError } from '../protocol/errors.js';

export const approval = defineAsker({
  type: 'approval',
  description: 'Waits for people to approve, and fails if one rejects.',
  keys: z.object({
    question: z.string().min(1).describe('What is to be approved.'),
    approvers: z
      .array(z.string().min(1))
      .min(1)
      .optional()
      .describe('The groups whose members may answer. The default is any operator.'),
    min_approvals: z.int().min(1).optional().describe('How many people must approve. The default is 1.'),
    allow_self: z
      .boolean()
      .optional()
      .describe('Whether whoever started the run may approve. The default is true.'),
  }),
  modes: { question: 'text' },
  targets: ['local'],
  ask: ({ config }) => ({
    reason: 'approval',
    question: config.question,
    schema: { type: 'enum', values: ['approve', 'reject'] },
    approval: {
      approvers: config.approvers ?? [],
      minApprovals: config.min_approvals ?? 1,
      allowSelf: config.allow_self ?? true,
    },
  }),
  accept(replies) {
    const comments = replies.flatMap(({ comment }) => (comment ? [comment] : []));
    const rejection = replies.find(({ value }) => value !== 'approve');
    if (!rejection) return { decision: 'approve', by: replies.map(({ actor }) => actor), comments };
    const why = rejection.comment ? `: ${rejection.comment}` : '.';
    throw new StepError('rejected', `Rejected by ${rejection.actor}${why}`, {
      result: { decision: 'reject', by: [rejection.actor], comments },
    });
  },
});
