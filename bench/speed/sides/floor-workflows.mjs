import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';

export async function bare(count, local) {
  const { nothing } = (local ? proxyLocalActivities : proxyActivities)({ startToCloseTimeout: '1m' });
  for (let step = 0; step < count; step++) await nothing(step);
}
