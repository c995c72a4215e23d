import { type Scorer, toolsCalled } from 'evercrew/testing';

const onTopic: Scorer<{ topic: string }, string> = ({ input, output }) => output.toLowerCase().includes(input.topic);

// With a real model, let it judge too: plain: rubric('A newcomer can follow the briefing.')
export const scorers = { onTopic, checksDate: toolsCalled(['today']) };
