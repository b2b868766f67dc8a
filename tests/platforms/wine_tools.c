/* Two stand-ins for wine.sh. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

/* A compiler or linker that only writes its command line to a file in the folder COMMANDS. */
void record(void) {
    char name[MAX_PATH];
    GetTempFileNameA(getenv("COMMANDS"), "cmd", 0, name);
    FILE *file = fopen(name, "wb");
    fputs(GetCommandLineA(), file), fputc('\n', file);
    ExitProcess(fclose(file));
}

/* Random bytes for packages that are written in Rust. Wine 8 lacks this function, but has its older name. */
BOOLEAN WINAPI SystemFunction036(void *buffer, ULONG size);
BOOL WINAPI ProcessPrng(BYTE *buffer, SIZE_T size) { return SystemFunction036(buffer, (ULONG)size); }
