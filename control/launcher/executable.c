#include "control/launcher/executable.h"

#include <elf.h>
#include <endian.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The linker's name for this program's own ELF header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static const struct {
    unsigned code;
    const char *name;
} machines[] = {
    {EM_386, "x86"},       {EM_X86_64, "x86-64"}, {EM_ARM, "ARM"},
    {EM_AARCH64, "ARM"},   {EM_RISCV, "RISC-V"},  {EM_PPC, "PowerPC"},
    {EM_PPC64, "PowerPC"}, {EM_S390, "s390"},     {EM_MIPS, "MIPS"},
};

static bool read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static void name_machine(struct executable *file, const ElfW(Ehdr) * header)
{
    bool big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB;
    unsigned code = big_endian ? be16toh(header->e_machine) : le16toh(header->e_machine);
    int bits = header->e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64;
    (void)snprintf(file->machine, sizeof file->machine, "%d-bit ELF machine %u", bits, code);
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++)
        if (machines[i].code == code)
            (void)snprintf(file->machine, sizeof file->machine, "%d-bit %s", bits,
                           machines[i].name);
}

static bool read_loader(struct executable *file, int fd, const ElfW(Ehdr) * header)
{
    for (uint64_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            return false;
        if (segment.p_type == PT_INTERP)
            return segment.p_filesz < sizeof file->interpreter &&
                   read_at(fd, file->interpreter, segment.p_filesz, segment.p_offset);
    }
    return header->e_phnum > 0;
}

/* Go's linker writes these sections, and `strip` leaves them. */
static bool has_go_section(int fd, const ElfW(Ehdr) * header)
{
    ElfW(Shdr) names;
    ElfW(Shdr) section;
    if (!read_at(fd, &names, sizeof names, header->e_shoff + header->e_shstrndx * sizeof names))
        return false;
    for (uint64_t i = 0; i < header->e_shnum; i++) {
        char name[32] = "";
        if (!read_at(fd, &section, sizeof section, header->e_shoff + i * sizeof section) ||
            pread(fd, name, sizeof name - 1, (off_t)(names.sh_offset + section.sh_name)) < 0)
            return false;
        if (strcmp(name, ".go.buildinfo") == 0 || strcmp(name, ".note.go.buildid") == 0)
            return true;
    }
    return false;
}

static enum executable_format read_elf(struct executable *file, int fd)
{
    ElfW(Ehdr) header;
    if (!read_at(fd, &header, sizeof header, 0))
        return FORMAT_OTHER;
    name_machine(file, &header);
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header.e_ident[EI_DATA] != own_header.e_ident[EI_DATA] ||
        header.e_machine != own_header.e_machine)
        return FORMAT_FOREIGN_ELF;
    file->is_go = has_go_section(fd, &header);
    return read_loader(file, fd, &header) ? FORMAT_NATIVE_ELF : FORMAT_OTHER;
}

/* As the kernel does: one word for the interpreter, and all the rest as one argument. */
static enum executable_format read_script_line(struct executable *file, const char *line)
{
    line += strspn(line, " \t");
    size_t length = strcspn(line, " \t\n");
    memcpy(file->interpreter, line, length);
    line += length;
    line += strspn(line, " \t");
    length = strcspn(line, "\n");
    while (length && strchr(" \t", line[length - 1]))
        length--;
    memcpy(file->argument, line, length);
    return *file->interpreter ? FORMAT_SCRIPT : FORMAT_TEXT;
}

struct executable executable_read(const char *path)
{
    struct executable file = {.format = FORMAT_UNREADABLE};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return file;
    char start[EXECUTABLE_LINE_MAX + 1] = "";
    ssize_t size = read(fd, start, sizeof start - 1);
    if (memcmp(start, ELFMAG, SELFMAG) == 0)
        file.format = read_elf(&file, fd);
    else if (memcmp(start, "#!", 2) == 0)
        file.format = read_script_line(&file, start + 2);
    else if (size >= 0)
        file.format = strlen(start) == (size_t)size ? FORMAT_TEXT : FORMAT_OTHER;
    close(fd);
    return file;
}
