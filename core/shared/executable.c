#include "core/shared/executable.h"

#include "core/rules/rule.h"

#include <elf.h>
#include <endian.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#define SECTION_BATCH 16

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

struct elf_source {
    int fd;
    executable_reader *read;
};

static bool read_at(struct elf_source source, void *buffer, size_t size, uint64_t offset)
{
    return source.read(source.fd, buffer, size, (off64_t)offset) == (ssize_t)size;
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

static bool read_loader(struct executable *file, struct elf_source source,
                        const ElfW(Ehdr) * header)
{
    for (uint64_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        if (!read_at(source, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            return false;
        if (segment.p_type == PT_INTERP)
            return segment.p_filesz < sizeof file->interpreter &&
                   read_at(source, file->interpreter, segment.p_filesz, segment.p_offset);
    }
    return header->e_phnum > 0;
}

/* Go's linker writes these sections, and `strip` leaves them. */
static bool has_go_section(struct elf_source source, const ElfW(Ehdr) * header)
{
    ElfW(Shdr) names;
    ElfW(Shdr) batch[SECTION_BATCH];
    if (!read_at(source, &names, sizeof names, header->e_shoff + header->e_shstrndx * sizeof names))
        return false;
    for (uint64_t i = 0; i < header->e_shnum; i++) {
        if (i % SECTION_BATCH == 0 &&
            !read_at(source, batch, least(SECTION_BATCH, header->e_shnum - i) * sizeof names,
                     header->e_shoff + i * sizeof names))
            return false;
        const ElfW(Shdr) *section = &batch[i % SECTION_BATCH];
        char name[32] = "";
        if (section->sh_type == SHT_NOTE ||
            (section->sh_type == SHT_PROGBITS && (section->sh_flags & SHF_WRITE)))
            source.read(source.fd, name, sizeof name - 1,
                        (off64_t)(names.sh_offset + section->sh_name));
        if (strcmp(name, ".go.buildinfo") == 0 || strcmp(name, ".note.go.buildid") == 0)
            return true;
    }
    return false;
}

static enum executable_format read_elf(struct executable *file, const char *path,
                                       struct elf_source source)
{
    ElfW(Ehdr) header;
    if (!read_at(source, &header, sizeof header, 0))
        return FORMAT_OTHER;
    name_machine(file, &header);
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header.e_ident[EI_DATA] != own_header.e_ident[EI_DATA] ||
        header.e_machine != own_header.e_machine)
        return FORMAT_FOREIGN_ELF;
    if (!read_loader(file, source, &header))
        return FORMAT_OTHER;
    if (has_go_section(source, &header))
        return FORMAT_GO;
    if (!*file->interpreter)
        return strstr(path, "/ld-linux") && strstr(path, ".so") ? FORMAT_LOADER : FORMAT_STATIC;
    return strstr(file->interpreter, "ld-musl") ? FORMAT_MUSL : FORMAT_DYNAMIC;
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

struct executable executable_read(const char *path, int fd, executable_reader *read_file)
{
    struct executable file = {.format = FORMAT_UNREADABLE};
    char start[EXECUTABLE_LINE_MAX + 1] = "";
    ssize_t size = fd < 0 ? -1 : read_file(fd, start, sizeof start - 1, 0);
    if (memcmp(start, ELFMAG, SELFMAG) == 0)
        file.format = read_elf(&file, path, (struct elf_source){fd, read_file});
    else if (memcmp(start, "#!", 2) == 0)
        file.format = read_script_line(&file, start + 2);
    else if (size >= 0)
        file.format = strlen(start) == (size_t)size ? FORMAT_TEXT : FORMAT_OTHER;
    return file;
}
