"""End a run on SIGTERM or SIGINT: between steps, with a model, a message and a failing status."""

import logging
import signal
import threading
from typing import Any

import lightning
import torch

from edgegastro.training.epochs import EpochCheckpointer

log = logging.getLogger(__name__)


class StopOnSignal(lightning.Callback):
    """Stops every process at the same step once any of them has had a signal.

    Lightning's own handlers exit in silence, and with status 0 after SIGTERM.
    """

    def __init__(self, checkpointer: EpochCheckpointer) -> None:
        self._checkpointer = checkpointer
        self._received = 0

    def on_train_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        """Take the signals over from Lightning, which gives the host's handlers back at the end."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, self._record_signal)
        if trainer.received_sigterm:
            self._received = signal.SIGTERM

    def _record_signal(self, number: int, _frame: object) -> None:
        self._received = number
        # A second Ctrl+C ends a long validation. SIGTERM may come twice unasked, so it does not.
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def on_train_batch_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        """Save a model and exit with 128 plus the signal's number, if there was one."""
        own = torch.tensor(self._received, device=trainer.strategy.root_device)
        if not (number := int(trainer.strategy.reduce(own, reduce_op="max"))):
            return
        if trainer.is_global_zero:
            log.warning(
                "%s stopped training in epoch %d of %d. %s; repeat the command to resume",
                signal.Signals(number).name,
                trainer.current_epoch + 1,
                trainer.max_epochs,
                self._checkpointer.save_unfinished(),
            )
        trainer.strategy.barrier()
        # Lightning kills a machine's first process as soon as one that it started fails.
        raise SystemExit(0 if trainer.local_rank else 128 + number)

    def on_fit_end(self, trainer: lightning.Trainer, *_: Any) -> None:
        """Exit too if the signal came after the last step began, or the host would never see it."""
        if self._received and trainer.is_global_zero:
            name = signal.Signals(self._received).name
            log.warning("%s came as training ended. %s", name, self._checkpointer.save_unfinished())
            raise SystemExit(128 + self._received)
