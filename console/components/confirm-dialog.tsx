import { Dialog } from '@base-ui/react/dialog';
import { useMutation } from '@tanstack/react-query';
import type { LucideIcon } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Alert } from './alert.js';

/** A button that opens a dialog. The content exists only while the dialog is open. */
export function DialogButton({
  icon: Icon,
  label,
  children,
}: {
  icon: LucideIcon;
  label: string;
  children: (close: () => void) => ReactNode;
}): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <Dialog.Root open={isOpen} onOpenChange={setOpen}>
      <Dialog.Trigger className="button">
        <Icon /> {label}
      </Dialog.Trigger>
      <Dialog.Portal>
        <Dialog.Backdrop className="backdrop" />
        <Dialog.Popup className="dialog card stack">{children(() => setOpen(false))}</Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

interface ConfirmationProps {
  title: string;
  description: string;
  label: string;
  /** Absent until the person has been shown what they confirm. */
  action: (() => Promise<void>) | undefined;
  children?: ReactNode;
}

export function Confirmation({ title, description, label, action, children }: ConfirmationProps): ReactNode {
  const { mutate, isPending, error } = useMutation({ mutationFn: async () => action?.() });
  return (
    <>
      <Dialog.Title>{title}</Dialog.Title>
      <Dialog.Description>{description}</Dialog.Description>
      {children}
      {error && <Alert tone="danger">{error.message}</Alert>}
      <div className="actions end">
        <Dialog.Close className="button">Go back</Dialog.Close>
        <button type="button" className="button primary" disabled={!action || isPending} onClick={() => mutate()}>
          {label}
        </button>
      </div>
    </>
  );
}
