import { connect } from 'evercrew/client';

export const client = await connect();
