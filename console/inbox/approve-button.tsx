import { Check } from 'lucide-react';
import { type MouseEvent, type ReactNode, useEffect, useState } from 'react';

const ARMING_MS = 1000;

interface Props {
  label: string;
  isPrimary: boolean;
  onApprove: () => void;
}

/**
 * Ignores a click that was aimed at whatever stood in its place before: the second half of a double tap on the inbox, or
 * an edit that its signer has just replaced. A key press needs no such care, because a new button never has the focus.
 */
export function ApproveButton({ label, isPrimary, onApprove }: Props): ReactNode {
  const [isArmed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  const click = ({ detail: clickCount }: MouseEvent): void => {
    if (clickCount === 0 || (clickCount === 1 && isArmed)) onApprove();
  };
  return (
    <button type="button" className={isPrimary ? 'button primary' : 'button'} aria-disabled={!isArmed} onClick={click}>
      <Check /> {label}
    </button>
  );
}
