import { z } from 'zod';
import { EvercrewError } from '../../errors.js';
import { readBytes } from '../read-request.js';
import { defineRoute } from '../route.js';
import { textSchema } from './input-schemas.js';
import { fileSchema } from './response-schemas.js';

export const UPLOAD_ROUTE = defineRoute({
  method: 'POST',
  path: '/v1/files',
  operationId: 'uploadFile',
  summary: 'Stores a file for a run: the field "file" of a form, or with "name" the whole body.',
  roles: ['start'],
  takesFiles: true,
  query: z.strictObject({ name: textSchema.optional().describe("The file's name. Default: the name in the form.") }),
  responses: { 201: { description: 'The reference to pass in an input or a message.', schema: fileSchema } },
  async handle({ client, caller, request, query }) {
    const type = request.headers.get('content-type') ?? '';
    const body = new Response(await readBytes(request, { takesFiles: true }), { headers: { 'content-type': type } });
    const file = /^multipart\/form-data/i.test(type)
      ? await body.formData().then(
          (form) => form.get('file'),
          () => null,
        )
      : new File([await body.blob()], query.name ?? '', {
          type: type.replace(/^application\/x-www-form-urlencoded.*/, ''),
        });
    if (file === null || typeof file === 'string' || (query.name ?? file.name) === '')
      throw new EvercrewError(
        'bad_file',
        'Send a form with a file in its field "file", or send the bytes with "?name=".',
      );
    // Many clients give this type to any file that they do not know.
    const options = {
      name: query.name ?? file.name,
      type: file.type.replace('application/octet-stream', ''),
      tenant: caller.tenant,
    };
    return Response.json(await client.upload(await file.arrayBuffer(), options), { status: 201 });
  },
});
