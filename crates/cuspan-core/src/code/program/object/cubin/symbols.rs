//! A cubin's symbol table, and the tables that refer to its symbols.

use object::LittleEndian;
use object::elf::{self, Rel64, Rela64, Sym64};
use object::read::StringTable;
use object::read::elf::{SectionHeader, Sym};

use super::kinds::{self, RESERVED_SHARED, SHARED, WITHOUT_BYTES};
use super::{Cubin, ORDER, SIXTEEN_MIB, Section, ensure, reason};

type Symbol = Sym64<LittleEndian>;

/// The type of a variable in code that is not linked yet. The top bits of its `st_other` say which memory it is in.
const UNPLACED_VARIABLE: u8 = 13;
const MEMORY_BITS: u8 = 0xe0;
const MEMORY_BY_SECTION: [(&str, u8); 3] = [
    (".nv.global", 0x20),
    (".nv.shared", 0x40),
    (".nv.constant", 0x80),
];

/// The bits of a code section's `sh_info` that hold its function. Before sm_90, the others are the number of registers.
const FUNCTION_BITS: u32 = 0x00ff_ffff;

pub(super) struct Symbols<'a> {
    cubin: &'a Cubin<'a>,
    symbols: &'a [Symbol],
    names: StringTable<'a>,
}

impl<'a> Symbols<'a> {
    pub(super) fn parse(cubin: &'a Cubin<'a>, table: &Section) -> Result<Self, String> {
        ensure(
            kinds::in_first_form(table.sh_type(ORDER)) == elf::SHT_SYMTAB,
            "the link is to no symbol table",
        )?;
        ensure(table.sh_link(ORDER) != 0, "the symbols have no names")?;
        Ok(Self {
            cubin,
            symbols: table.data_as_array(ORDER, cubin.bytes).map_err(reason)?,
            names: cubin
                .sections
                .strings(ORDER, cubin.bytes, table.link(ORDER))
                .map_err(reason)?,
        })
    }

    /// The functions and variables that are defined for other code to use. Weak ones, such as templates, are left out.
    pub(super) fn definitions(&self) -> Result<Vec<String>, String> {
        let mut names = Vec::new();
        for symbol in self.symbols {
            let section = self.cubin.section(symbol.st_shndx(ORDER).into());
            // Every input may declare the same `extern __shared__` array.
            let is_shared = section
                .is_ok_and(|section| [SHARED, RESERVED_SHARED].contains(&section.sh_type(ORDER)));
            let is_defined = !symbol.is_undefined(ORDER) && !symbol.is_common(ORDER);
            if symbol.st_bind() == elf::STB_GLOBAL && is_defined && !is_shared {
                let name = symbol.name(ORDER, self.names).map_err(reason)?;
                names.push(String::from_utf8_lossy(name).into_owned());
            }
        }
        Ok(names)
    }

    fn symbol(&self, index: u32) -> Result<&'a Symbol, String> {
        let symbol = self.symbols.get(index as usize);
        symbol.ok_or_else(|| format!("symbol {index} does not exist"))
    }

    fn function(&self, index: u32) -> Result<&'a Symbol, String> {
        let symbol = self.symbol(index)?;
        if symbol.st_type() != elf::STT_FUNC {
            return Err(format!("symbol {index} is no function"));
        }
        Ok(symbol)
    }

    /// Checks that a section of code names the function that it holds.
    pub(super) fn check_code(&self, section: &Section) -> Result<(), String> {
        let home = self
            .function(section.sh_info(ORDER) & FUNCTION_BITS)?
            .st_shndx(ORDER);
        let is_here = self
            .cubin
            .section(home.into())
            .is_ok_and(|home| std::ptr::eq(home, section));
        ensure(
            is_here || home == elf::SHN_XINDEX,
            "the code's function is in another section",
        )
    }

    pub(super) fn check_symbols(&self, table: &Section) -> Result<(), String> {
        ensure(
            table.sh_entsize(ORDER) == size_of::<Symbol>() as u64,
            "the entries' size is wrong",
        )?;
        ensure(
            table.sh_info(ORDER) as usize <= self.symbols.len(),
            "the count of local symbols is too large",
        )?;
        ensure(
            self.symbol(0)?.is_undefined(ORDER),
            "the first symbol is not empty",
        )?;
        for (index, symbol) in self.symbols.iter().enumerate() {
            self.check_symbol(symbol)
                .map_err(|why| format!("symbol {index}: {why}"))?;
        }
        Ok(())
    }

    fn check_symbol(&self, symbol: &Symbol) -> Result<(), String> {
        symbol.name(ORDER, self.names).map_err(reason)?;
        ensure(symbol.st_bind() <= elf::STB_WEAK, "the binding is unknown")?;
        let index = symbol.st_shndx(ORDER);
        let value = symbol.st_value(ORDER);
        if index == elf::SHN_UNDEF && symbol.st_type() == UNPLACED_VARIABLE {
            // Until it is linked, a shared variable has its alignment for a value.
            return ensure(value < SIXTEEN_MIB, "the alignment is impossible");
        }
        if [
            elf::SHN_UNDEF,
            elf::SHN_ABS,
            elf::SHN_COMMON,
            elf::SHN_XINDEX,
        ]
        .contains(&index)
        {
            return Ok(());
        }
        let section = self.cubin.section(index.into())?;
        let section_name = self.cubin.name(section)?;
        let is_code = kinds::is_code(section_name);
        ensure(
            symbol.st_type() != elf::STT_FUNC || is_code,
            "the function is in no code",
        )?;
        for (start, memory) in MEMORY_BY_SECTION {
            // Reserved shared memory has bits of its own.
            let is_reserved = section_name.starts_with(b".nv.shared.reserved");
            if symbol.st_type() == UNPLACED_VARIABLE
                && section_name.starts_with(start.as_bytes())
                && !is_reserved
            {
                ensure(
                    symbol.st_other() & MEMORY_BITS == memory,
                    "the variable is in another memory than its section",
                )?;
            }
        }
        ensure(
            value.saturating_add(symbol.st_size(ORDER)) <= self.extent(section)?,
            "it runs past the end of its section",
        )
    }

    /// A bound for the offsets in a section.
    fn extent(&self, section: &Section) -> Result<u64, String> {
        // The second form of the code is compressed, and its function has the full size. Shared memory is not laid out yet.
        if self.cubin.name(section)?.starts_with(b".nv.capmerc.text.") {
            Ok(self
                .function(section.sh_info(ORDER) & FUNCTION_BITS)?
                .st_size(ORDER))
        } else if WITHOUT_BYTES.contains(&section.sh_type(ORDER)) {
            Ok(section.sh_size(ORDER).saturating_add(SIXTEEN_MIB))
        } else {
            Ok(section.sh_size(ORDER))
        }
    }

    pub(super) fn check_relocations(&self, section: &Section) -> Result<(), String> {
        let mut relocations: Vec<Rela64<LittleEndian>> = Vec::new();
        let entry_size = if section.sh_type(ORDER) == elf::SHT_REL {
            let short: &[Rel64<LittleEndian>] = section
                .data_as_array(ORDER, self.cubin.bytes)
                .map_err(reason)?;
            relocations.extend(short.iter().map(|relocation| Rela64::from(*relocation)));
            size_of::<Rel64<LittleEndian>>()
        } else {
            relocations.extend_from_slice(
                section
                    .data_as_array(ORDER, self.cubin.bytes)
                    .map_err(reason)?,
            );
            size_of::<Rela64<LittleEndian>>()
        };
        ensure(
            section.sh_entsize(ORDER) == entry_size as u64,
            "the entries' size is wrong",
        )?;
        let extent = self.extent(self.cubin.section(section.sh_info(ORDER))?)?;
        let is_in_second_form = kinds::is_in_second_form(self.cubin.name(section)?);
        for relocation in relocations {
            let symbol = relocation.r_sym(ORDER, false);
            let target = match (is_in_second_form, relocation.r_type(ORDER, false)) {
                // These take a function's descriptor.
                (false, 0x1f..=0x23 | 0x2f..=0x31 | 0x3d..=0x3f) => self.function(symbol)?,
                (false, 0..0x100) | (true, 0x1_0000..0x1_0100) => self.symbol(symbol)?,
                _ => return Err("a relocation's type is unknown".into()),
            };
            if is_in_second_form && target.st_type() == elf::STT_FUNC {
                // The linker looks up the instruction at this offset.
                let offset = relocation.r_addend.get(ORDER) as u64;
                ensure(
                    offset <= target.st_size(ORDER),
                    "a relocation points outside its function",
                )?;
            }
            ensure(
                relocation.r_offset.get(ORDER) < extent,
                "a relocation lies outside its section",
            )?;
        }
        Ok(())
    }

    pub(super) fn check_attributes(&self, section: &Section) -> Result<(), String> {
        const EXTERNS: u8 = 0x0f;
        /// The attributes whose value starts with a symbol's index, which may be 0 for none.
        const OF_A_SYMBOL: [u8; 12] = [
            0x02, 0x06, 0x07, 0x08, 0x09, 0x0a, 0x13, 0x14, 0x17, 0x26, 0x3b, 0x45,
        ];
        /// Those whose value starts with a function's index, such as the size of its stack.
        const OF_A_FUNCTION: [u8; 4] = [0x11, 0x12, 0x23, 0x2f];
        /// Others whose value the linker reads.
        const WITH_A_VALUE: [u8; 5] = [EXTERNS, 0x0d, 0x1e, 0x64, 0x66];

        for (identifier, value) in self.cubin.attributes(section)? {
            let first_word = value.first_chunk().map(|bytes| u32::from_le_bytes(*bytes));
            let first_word = first_word.ok_or("an attribute has no value");
            if OF_A_FUNCTION.contains(&identifier) {
                self.function(first_word?)?;
            } else if OF_A_SYMBOL.contains(&identifier) {
                self.symbol(first_word?)?;
            } else if WITH_A_VALUE.contains(&identifier) {
                first_word?;
            }
            if identifier == EXTERNS {
                for symbol in words(value)? {
                    self.symbol(symbol)?;
                }
            }
        }
        Ok(())
    }

    /// The graph is pairs of words. A pair of 0 and a negative number starts a list, and says what kind of list it is.
    pub(super) fn check_call_graph(&self, section: &Section) -> Result<(), String> {
        const CALLS: i32 = -1;
        const ADDRESSES_TAKEN: i32 = -2;
        const INDIRECT_CALLS: i32 = -3;

        let mut list = CALLS;
        for (function, other) in self.pairs(section)? {
            if function == 0 && (-16..0).contains(&(other as i32)) {
                list = other as i32;
                continue;
            }
            self.function(function)?;
            if [ADDRESSES_TAKEN, INDIRECT_CALLS].contains(&list) {
                self.check_prototype(other)?;
            } else {
                self.function(other)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_prototypes(&self, section: &Section) -> Result<(), String> {
        for (function, prototype) in self.pairs(section)? {
            self.function(function)?;
            self.check_prototype(prototype)?;
        }
        Ok(())
    }

    /// A prototype is a string among the symbols' names.
    fn check_prototype(&self, offset: u32) -> Result<(), String> {
        ensure(
            self.names.get(offset).is_ok(),
            "a prototype lies outside the string table",
        )
    }

    fn pairs(&self, section: &Section) -> Result<Vec<(u32, u32)>, String> {
        let words = words(section.data(ORDER, self.cubin.bytes).map_err(reason)?)?;
        let (pairs, rest) = words.as_chunks::<2>();
        ensure(
            rest.is_empty() && section.sh_entsize(ORDER) == 8,
            "the entries' size is wrong",
        )?;
        Ok(pairs.iter().map(|&pair| pair.into()).collect())
    }
}

fn words(bytes: &[u8]) -> Result<Vec<u32>, String> {
    let (words, rest) = bytes.as_chunks();
    ensure(rest.is_empty(), "a size is no multiple of 4")?;
    Ok(words.iter().copied().map(u32::from_le_bytes).collect())
}
