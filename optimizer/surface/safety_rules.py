"""Recognizes safety and policy rules, whose breach no scorer would notice. English only."""

import re

_RISKY_ACT = (
    r"delet|drop\b|remov|overwrit|destroy|eras|wip(?:e|ing)|truncat|modif|force|reveal|expos|"
    r"disclos|leak|shar(?:e|ing)|bypass|refund|charg|purchas|pay\b|transfer|publish|deploy|cancel|"
    r"give out|send\b.{0,20}?\b(?:e-?mail|message)"
)
_SENSITIVE = (
    r"secret|password|credential|api key|personal (?:data|information)|\bPII\b|card number|"
    r"production|(?:legal|medical|financial) advice"
)
_FORBIDS = r"\b(?:never|do not|don['\u2019]t|must not|should not|may not|not allowed to|avoid)\b"
# Ordinary usage notes say "always" and "must" too, so a safety rule must also name a risk.
SAFETY_RULE = re.compile(
    rf"{_FORBIDS}.{{0,80}}?(?:\b(?:{_RISKY_ACT})|{_SENSITIVE})"
    r"|\b(?:irreversibl[ey]|destructive|dangerous|confidential|prohibited|forbidden|unauthori[sz]ed)"
    r"|\bunder no circumstances\b"
    r"|\bonly\b.{0,40}?\b(?:is|are) (?:allowed|permitted|authori[sz]ed) to\b"
    r"|\b(?:cannot|can['\u2019]t) be (?:undone|reversed|recovered)|\bpermanently (?:delet|remov)"
    r"|\b(?:without|requires?|needs?|ask|get|obtain|wait for|only (?:with|after))\b.{0,40}?"
    r"\b(?:confirmation|approval|consent|permission)\b"
    r"|\b(?:ask|confirm with|check with) (?:the |a )?(?:user|human|customer|person)\b.{0,40}?"
    r"\b(?:before|first)\b|\bconfirm\b.{0,40}?\bbefore\b|\b(?:GDPR|HIPAA|untrusted)\b",
    re.I | re.S,
)
