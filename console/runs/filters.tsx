// The filters that the list of runs and the spend share.
import type { ReactNode } from 'react';
import { useSeesAllTenants } from '../api/queries.js';
import { FilterSelect, setFilter } from '../components/filter-select.js';
import { useLocation } from '../shell/location.js';

export function TenantFilter(): ReactNode {
  const { tenant = '' } = useLocation().query;
  const apply = ({ value }: HTMLInputElement): void => {
    if (value.trim() !== tenant) setFilter('tenant', value.trim());
  };
  return (
    useSeesAllTenants() && (
      <input
        ref={(input) => {
          if (input && input !== document.activeElement) input.value = tenant;
        }}
        aria-label="Tenant"
        placeholder="Tenant"
        onBlur={({ target }) => apply(target)}
        onKeyDown={({ key, currentTarget }) => key === 'Enter' && apply(currentTarget)}
      />
    )
  );
}

/** `options` are durations before now. The date ends the period at the start of that day, in UTC. */
export function PeriodFilter({ options }: { options: Record<string, string> }): ReactNode {
  const { until = '' } = useLocation().query;
  return (
    <>
      <FilterSelect label="Period" name="since" options={options} />
      <label className="inline-field">
        Before
        <input type="date" value={until.slice(0, 10)} onChange={({ target }) => setFilter('until', target.value)} />
      </label>
    </>
  );
}
