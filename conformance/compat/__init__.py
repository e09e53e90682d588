"""Other tools' text, against those tools.

Checks:
    clrx        whole listings in the clrx style; needs CLRX's test cases
    clrx_words  instruction lines in the clrx style; needs clrxdisasm
    pasted      other disassemblers' output, given to `asm --raw`
    triton      `unkern.triton`, against `triton.tools.disasm`
"""
