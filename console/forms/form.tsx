import type { ReactNode } from 'react';

interface Props {
  /** Called only if every control is valid. */
  onSubmit: () => void;
  /** Enter in a field does not send the form. This is for a decision, which cannot be taken back. */
  ignoresEnter?: boolean;
  /** For a form that takes the place of the button that opened it. */
  takesFocus?: boolean;
  children: ReactNode;
}

const focusFirstControl = (form: HTMLFormElement | null): void =>
  form?.querySelector<HTMLElement>('input, select, textarea, button:enabled')?.focus();

export function Form({ onSubmit, ignoresEnter, takesFocus, children }: Props): ReactNode {
  return (
    <form
      ref={takesFocus ? focusFirstControl : undefined}
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      {/* Enter presses a form's first submit button, and does nothing if that is disabled. */}
      {ignoresEnter && <button type="submit" disabled hidden />}
      {children}
    </form>
  );
}
